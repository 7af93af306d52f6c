// Package fetch is the shuffle's transport: it moves map output between executors over HTTP. A Handler serves segments,
// which are ranges of files. A Client copies many in one request, verifies their checksums, and resumes after
// a broken connection. Package fetch/copier decides what a reducer asks for, and when. The content of a
// segment is up to the caller.
package fetch

import "encoding/binary"

// A request is JSON, posted to segmentsPath with a bearer token. For each output in turn, the response has a
// header and then the segment's bytes. The header is little-endian:
//
//	1 byte    1 if the server has the output, else 0
//	8 bytes   Size
//	4 bytes   Widest
//	4 bytes   Checksum
//
// Between machines, a compressible response is sent as one S2 stream.
const (
	segmentsPath = "/shuffle/v1/segments"
	headerBytes  = 17
	// maxOutputs limits a request, and so the work that a server does before it sends the first byte.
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
	// Widest is the size of the segment's largest block, which is the memory that a reader needs. Package
	// fetch only passes it on.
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
