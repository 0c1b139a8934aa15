package socket

import (
	"math/bits"
	"sync"
)

// ReadSize is how much one Fill takes, unless a longer head needs more.
const ReadSize = 32 << 10

const smallestClass = 8

// pools holds free buffers; those of pools[class] have 2^class bytes.
var pools [bits.UintSize]sync.Pool

// Buffer is pooled memory.
type Buffer struct {
	Bytes []byte
	class int
}

// NewBuffer returns a buffer of at least size bytes, which hold anything.
func NewBuffer(size int) *Buffer {
	class := sizeClass(size)
	if buffer, ok := pools[class].Get().(*Buffer); ok {
		return buffer
	}
	return &Buffer{Bytes: make([]byte, 1<<class), class: class}
}

// Free gives the buffer back. A nil buffer is already free.
func (b *Buffer) Free() {
	if b != nil {
		pools[b.class].Put(b)
	}
}

func sizeClass(size int) int {
	return max(bits.Len(uint(max(size, 1)-1)), smallestClass)
}
