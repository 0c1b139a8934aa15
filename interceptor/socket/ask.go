package socket

// question is the state of Ask, kept so that asking allocates nothing.
type question struct {
	text    []byte
	asked   bool
	written int
	err     error
	// unheard is the error that came instead of an answer.
	unheard error
	step    func(fd uintptr) bool
}

// Ask is Write, followed by a Fill whose error is left for the next Fill to
// return. It saves the read with which Fill would first find nothing: the write
// is made after the poller is armed, so no answer to it can be missed. What
// arrived before does not end the wait, so keep the deadline short.
func (c *Conn) Ask(p []byte) (int, error) {
	if c.question == nil {
		q := new(question)
		q.step = func(fd uintptr) bool {
			if q.asked {
				settled := c.fill(fd)
				if settled {
					q.unheard = c.fillErr
				}
				return settled
			}
			q.asked = true
			q.written, q.err = c.Write(q.text)
			return q.err != nil
		}
		c.question = q
	}
	q := c.question
	q.text, q.asked = p, false
	_ = c.wire.awaitRead(q.step) // the next Fill meets the same error
	if q.text = nil; !q.asked {
		return c.Write(p)
	}
	return q.written, q.err
}
