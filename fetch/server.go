package fetch

import (
	"crypto/subtle"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"strconv"
	"syscall"
)

// A Locator returns the file and offset of a segment.
type Locator func(output string, partition int) (segment Segment, path string, offset int64, err error)

// Handler serves the segments that locate finds. Clients must present the token.
func Handler(token string, locate Locator) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST "+segmentsPath, func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte(bearer(token))) != 1 {
			http.Error(w, "wrong token", http.StatusUnauthorized)
			return
		}
		var asked request
		err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxRequestBytes)).Decode(&asked)
		if err != nil || len(asked.Outputs) > maxOutputs || asked.Partition < 0 || asked.Skip < 0 {
			http.Error(w, "bad request", http.StatusBadRequest)
			return
		}
		serve(w, asked, locate, crossesNetwork(r))
	})
	return mux
}

func bearer(token string) string { return "Bearer " + token }

// A reply is one segment of a response.
type reply struct {
	header       []byte
	path         string
	offset, size int64
}

func serve(w http.ResponseWriter, asked request, locate Locator, mayCompress bool) {
	replies := make([]reply, len(asked.Outputs))
	var length int64
	for i, output := range asked.Outputs {
		segment, path, offset, err := locate(output, asked.Partition)
		if errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) {
			http.Error(w, "too many open files", http.StatusServiceUnavailable)
			return
		}
		held := err == nil && hasSize(path, offset+segment.Size)
		replies[i].header = encodeHeader(segment, held)
		if held {
			skip := min(asked.Skip, segment.Size)
			replies[i].path, replies[i].offset, replies[i].size = path, offset+skip, segment.Size-skip
		}
		asked.Skip = 0
		length += headerBytes + replies[i].size
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	if mayCompress && worthCompressing(replies) {
		w.Header().Set("Content-Encoding", s2Encoding)
		packed := compressing(w)
		sendAll(struct{ io.Writer }{packed}, replies) // Hide the compressor's ReadFrom, which would end a block after every segment.
		_ = packed.Close()
		return
	}
	// A known length lets the kernel send the files without a copy.
	w.Header().Set("Content-Length", strconv.FormatInt(length, 10))
	sendAll(w, replies)
}

// sendAll stops at the first error, which the client sees as a truncated response.
func sendAll(w io.Writer, replies []reply) {
	for _, reply := range replies {
		if reply.send(w) != nil {
			return
		}
	}
}

func hasSize(path string, size int64) bool {
	info, err := os.Stat(path)
	return err == nil && info.Size() >= size
}

func (r reply) send(w io.Writer) error {
	if _, err := w.Write(r.header); err != nil || r.size == 0 {
		return err
	}
	file, err := os.Open(r.path)
	if err != nil {
		return err
	}
	if _, err = file.Seek(r.offset, io.SeekStart); err == nil {
		_, err = io.CopyN(w, file, r.size)
	}
	return errors.Join(err, file.Close())
}
