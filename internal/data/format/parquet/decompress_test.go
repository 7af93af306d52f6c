package parquet

import (
	"bytes"
	"encoding/binary"
	"io"
	"math/rand/v2"
	"testing"

	"github.com/klauspost/compress/s2"
	"github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"
)

func streamed(codec format.CompressionCodec, stored []byte, limit int64) ([]byte, error) {
	pool := &bufferPool{allowance: 64 << 20, reserve: func(int64) error { return errOverBudget }}
	r, err := newDecompressor(codec, io.NewSectionReader(bytes.NewReader(stored), 0, int64(len(stored))), pool)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(r, limit))
}

func lz4Block(t testing.TB, data []byte) []byte {
	block := make([]byte, lz4.CompressBlockBound(len(data)))
	n, err := lz4.CompressBlock(data, block, nil)
	must(t, err)
	return block[:n]
}

// repetitive returns noise, runs, and copies from any distance.
func repetitive(r *rand.Rand, size int) []byte {
	data := []byte{0}
	for len(data) < size {
		length, distance := 1+r.IntN(1<<r.IntN(18)), 1+r.IntN(min(len(data), 1<<r.IntN(21)))
		isNoise := r.IntN(2) == 0
		for range length {
			if isNoise {
				data = append(data, byte(r.Uint32()))
			} else {
				data = append(data, data[len(data)-distance])
			}
		}
	}
	return data
}

// The s2 encoder refers further back than the reference one does, which makes the reader start again with more history.
func TestStreamedSnappyAndLZ4MatchTheLibraries(t *testing.T) {
	for seed := range uint64(10) {
		data := repetitive(rand.New(rand.NewPCG(seed, 0)), 1<<20)
		for codec, stored := range map[format.CompressionCodec][]byte{format.Snappy: s2.EncodeSnappyBetter(nil, data), format.Lz4Raw: lz4Block(t, data)} {
			if got, err := streamed(codec, stored, 1<<30); err != nil || !bytes.Equal(got, data) {
				t.Errorf("seed %d, %v: got %d bytes of %d, %v", seed, codec, len(got), len(data), err)
			}
		}
	}
}

func FuzzStreamedBlocks(f *testing.F) {
	data := bytes.Repeat([]byte("abcabcabd-0123456789"), 40)
	f.Add(s2.EncodeSnappy(nil, data))
	f.Add(lz4Block(f, data))
	f.Fuzz(func(t *testing.T, stored []byte) {
		const limit = 1 << 20
		for _, codec := range []format.CompressionCodec{format.Snappy, format.Lz4Raw} {
			got, err := streamed(codec, stored, limit)
			if whole := make([]byte, len(got)); err == nil && decompress(codec, whole, stored) == nil && !bytes.Equal(got, whole) {
				t.Errorf("%v: %x streams as %x, and is %x", codec, stored, got, whole)
			}
		}
	})
}

func TestLegacyLZ4WithAndWithoutHadoopsFraming(t *testing.T) {
	data := bytes.Repeat([]byte("legacy "), 100)
	var framed []byte
	for _, part := range [][]byte{data[:300], data[300:]} {
		block := lz4Block(t, part)
		framed = append(binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(framed, uint32(len(part))), uint32(len(block))), block...)
	}
	for _, stored := range [][]byte{framed, lz4Block(t, data)} {
		page := make([]byte, len(data))
		if err := decompress(format.Lz4, page, stored); err != nil || !bytes.Equal(page, data) {
			t.Errorf("got %q, %v", page, err)
		}
	}
}
