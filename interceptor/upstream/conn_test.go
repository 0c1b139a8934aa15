package upstream

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"rouse.example/rouse/interceptor/http1"
)

const processing = "HTTP/1.1 102 Processing\r\n\r\n"

func TestHeadMayComeByteByByte(t *testing.T) {
	b := newBackend(t, newPool(t, Options{}))
	_, far := b.idle()
	near, sent := b.get(replayable), 0
	head, err := near.NextHead(func() error {
		assert.Equal(t, sent > 0, near.Heard())
		_, _ = io.WriteString(far, processing[sent:sent+1])
		sent++
		return near.Fill()
	})
	require.NoError(t, err)
	assert.Equal(t, processing, string(head))
	near.Discard(len(head))
	assert.True(t, near.Heard())
}

func TestHeadIsBoundedToTheByte(t *testing.T) {
	const most = http1.MaxResponseHead
	for name, test := range map[string]struct {
		sent string
		want error
	}{
		"at the limit": {sent: strings.Repeat("x", most-2) + "\n\n"},
		"a byte over":  {sent: strings.Repeat("x", most-1) + "\n\n", want: errLongHead},
		"without end":  {sent: strings.Repeat("x", most), want: errLongHead},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBackend(t, newPool(t, Options{}))
			_, far := b.idle()
			near := b.get(replayable)
			go func() {
				_, _ = io.WriteString(far, test.sent)
				far.Close()
			}()
			_, err := near.NextHead(near.Fill)
			assert.ErrorIs(t, err, test.want)
		})
	}
}

func TestEachRequestHasItsOwnAllowanceOfHeads(t *testing.T) {
	b := newBackend(t, newPool(t, Options{}))
	near, far := b.idle()
	for range 2 {
		require.Same(t, near, b.get(replayable))
		assert.False(t, near.Heard())
		_, _ = io.WriteString(far, strings.Repeat(processing, http1.MaxInterim+1))
		for range http1.MaxInterim + 1 {
			head, err := near.NextHead(near.Fill)
			require.NoError(t, err)
			near.Discard(len(head))
		}
		_, err := near.NextHead(func() error { return io.EOF })
		require.ErrorIs(t, err, http1.ErrManyInterim)
		near.Release()
	}
}
