package proxy

import (
	"errors"
	"io"

	"rouse.example/rouse/interceptor/socket"
)

const (
	smallRead = 2 << 10
	largeRead = 32 << 10
)

// pump passes each piece of source to sink as it comes. It uses a large buffer
// only while pieces are large, so that a quiet stream holds little memory.
// last says that the piece, which may then be empty, ends the source.
func pump(source io.Reader, sink func(piece []byte, last bool) error) error {
	for size := smallRead; ; {
		buffer := socket.NewBuffer(size)
		n, err := source.Read(buffer.Bytes)
		last := errors.Is(err, io.EOF)
		if n > 0 || last {
			if sinkErr := sink(buffer.Bytes[:n], last); sinkErr != nil || last {
				err = sinkErr
			}
		}
		buffer.Free()
		if err != nil || last {
			return err
		}
		if size = smallRead; n >= smallRead {
			size = largeRead
		}
	}
}
