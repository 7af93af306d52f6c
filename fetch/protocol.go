// Package fetch moves map output between executors over HTTP. A Handler serves segments, which
// are ranges of files, and a Client copies many in one request, checks each against its checksum,
// and resumes where a connection broke. What a segment holds is the caller's business.
package fetch

import "encoding/binary"

// A request is JSON, posted to segmentsPath with the token as a bearer. The response has, for each
// output in turn, a header and then the segment's bytes. A header is, little-endian: 1 if the
// output is held and else 0, the segment's size (8 bytes), its widest block and its CRC-32C (4 each).
// Between machines, a response that shrinks is compressed as one S2 stream.
const (
	segmentsPath = "/shuffle/v1/segments"
	headerBytes  = 17
	// maxOutputs a request bound the work that a server does before its first byte.
	maxOutputs      = 256
	maxRequestBytes = 1 << 20
)

type request struct {
	Partition int      `json:"partition"`
	Outputs   []string `json:"outputs"`
	// Skip is how many bytes of the first segment to leave out.
	Skip int64 `json:"skip,omitempty"`
}

// A Segment describes one partition of one map's output.
type Segment struct {
	Size int64
	// Widest travels with the segment: it is the memory that a reader of it needs.
	Widest int
	// Checksum is the CRC-32C of its bytes.
	Checksum uint32
}

func encodeHeader(segment Segment, held bool) []byte {
	header := make([]byte, headerBytes)
	if held {
		header[0] = 1
		binary.LittleEndian.PutUint64(header[1:], uint64(segment.Size))
		binary.LittleEndian.PutUint32(header[9:], uint32(segment.Widest))
		binary.LittleEndian.PutUint32(header[13:], segment.Checksum)
	}
	return header
}

func decodeHeader(header []byte) (segment Segment, held bool) {
	return Segment{
		Size:     int64(binary.LittleEndian.Uint64(header[1:])),
		Widest:   int(binary.LittleEndian.Uint32(header[9:])),
		Checksum: binary.LittleEndian.Uint32(header[13:]),
	}, header[0] == 1
}
