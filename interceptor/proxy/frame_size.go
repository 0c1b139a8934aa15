package proxy

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"slices"

	"golang.org/x/net/http2"
)

// smallFrames hides a backend's offer to take large frames. Go's servers make
// it, and net/http would then keep 512 KiB for every upload of unknown length.
type smallFrames struct {
	net.Conn
	// reader is nil until the backend's first frame, its SETTINGS, has been read.
	reader io.Reader
}

func (c *smallFrames) Read(p []byte) (int, error) {
	if c.reader == nil {
		var seen bytes.Buffer
		framer := http2.NewFramer(nil, io.TeeReader(c.Conn, &seen))
		framer.SetMaxReadFrameSize(maxFrameSize)
		frame, _ := framer.ReadFrame() // net/http meets the same error
		if settings, ok := frame.(*http2.SettingsFrame); ok {
			limitFrameSize(seen.Bytes()[seen.Len()-int(settings.Length):])
		}
		c.reader = io.MultiReader(&seen, c.Conn)
	}
	return c.reader.Read(p)
}

// limitFrameSize edits the payload of a SETTINGS frame (RFC 9113, section 6.5.1).
func limitFrameSize(payload []byte) {
	for setting := range slices.Chunk(payload, 6) {
		if http2.SettingID(binary.BigEndian.Uint16(setting)) == http2.SettingMaxFrameSize {
			binary.BigEndian.PutUint32(setting[2:], maxFrameSize)
		}
	}
}
