package fetch

import (
	"cmp"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"slices"

	"github.com/klauspost/compress/s2"
)

const (
	s2Encoding = "s2"
	// sampleBytes is the size of the sample that decides whether to compress. A shorter response is never
	// compressed.
	sampleBytes = 32 << 10
)

// crossesNetwork reports whether a request comes from another machine. Within one machine, both ends have the
// same address.
func crossesNetwork(r *http.Request) bool {
	local, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	remote, _, _ := net.SplitHostPort(r.RemoteAddr)
	return local != nil && !local.IP.Equal(net.ParseIP(remote))
}

// worthCompressing reports whether a sample of the largest segment shrinks by a third, enough to justify the time
// spent compressing. A read error is ignored here, and reported when the segment is sent.
func worthCompressing(replies []reply) bool {
	if len(replies) == 0 {
		return false
	}
	largest := slices.MaxFunc(replies, func(a, b reply) int { return cmp.Compare(a.size, b.size) })
	if largest.size*int64(len(replies)) < sampleBytes {
		return false
	}
	file, err := os.Open(largest.path)
	if err != nil {
		return false
	}
	sample := make([]byte, min(largest.size, sampleBytes))
	_, err = file.ReadAt(sample, largest.offset+(largest.size-int64(len(sample)))/2)
	return errors.Join(err, file.Close()) == nil && 3*len(s2.Encode(nil, sample)) < 2*len(sample) //nolint:staticcheck // S2 is the wire format.
}

func compressing(w io.Writer) *s2.Writer {
	return s2.NewWriter(w, s2.WriterConcurrency(1), s2.WriterBlockSize(copyBytes))
}

// decompressed returns a response's body, decompressed if necessary.
func decompressed(response *http.Response) io.ReadCloser {
	if response.Header.Get("Content-Encoding") != s2Encoding {
		return response.Body
	}
	return struct {
		io.Reader
		io.Closer
	}{s2.NewReader(response.Body, s2.ReaderMaxBlockSize(copyBytes)), response.Body}
}
