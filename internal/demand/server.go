package demand

import (
	"encoding/json"
	"errors"
	"net/http"
	"time"
)

// streamPath serves reports as lines of JSON.
const streamPath = "/demand/v1"

// Register adds the demand stream and /queue to the admin port's mux. A stream
// ends with its request's context or with Close, so call Close before a graceful shutdown.
func (ms *Meters) Register(mux *http.ServeMux) {
	mux.HandleFunc("GET "+streamPath, ms.serveStream)
	mux.HandleFunc("GET "+queuePath, ms.serveQueue)
}

func (ms *Meters) serveStream(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/x-ndjson")
	control, encoder := http.NewResponseController(w), json.NewEncoder(w)
	err := ms.Follow(r.Context(), func(report *Report) error {
		if err := control.SetWriteDeadline(time.Now().Add(DeliveryLimit)); err != nil {
			return err
		}
		if err := encoder.Encode(report); err != nil {
			return err
		}
		return control.Flush()
	})
	if errors.Is(err, ErrTooManyFollowers) {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	}
}
