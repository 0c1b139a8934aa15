package proxy

import (
	"errors"
	"io"
	"sync"
	"sync/atomic"
)

var errUploadStopped = errors.New("upload stopped")

// upload is one attempt's reading of the body, from its start.
type upload struct {
	body    *requestBody
	attempt *attempt
	// keep asks that what is read be kept for another attempt.
	keep     bool
	offset   int
	closed   atomic.Bool
	stopping sync.Once
}

// newUpload starts reading the request's body from its beginning.
func (a *attempt) newUpload(keep bool) *upload {
	a.upload = &upload{body: &a.body, attempt: a, keep: keep}
	return a.upload
}

func (u *upload) Read(p []byte) (int, error) {
	b := u.body
	b.response.awaitGoAhead(u.attempt.ctx)
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case u.closed.Load():
		return 0, errUploadStopped
	case u.offset < len(b.kept):
		n := copy(p, b.kept[u.offset:])
		u.offset += n
		return n, nil
	case b.ended.Load():
		u.attempt.awaitHead()
		return 0, io.EOF
	}

	n, err := b.source.Read(p)
	if b.taken.Add(int64(n)) <= maxKeptBody && u.keep {
		b.kept = append(b.kept, p[:n]...)
		u.offset += n
	} else if n > 0 {
		b.kept = nil
	}
	switch {
	case err == io.EOF:
		b.ended.Store(true)
		u.attempt.awaitHead()
	case err != nil && !b.interrupted.Load():
		b.err = err
		u.attempt.cancel(err)
	}
	return n, err
}

// Close returns once the client's body is no longer being read.
func (u *upload) Close() error {
	u.closed.Store(true)
	u.stopping.Do(u.body.stopReading)
	return nil
}
