//go:build !amd64 || purego

package simd

func matchChunks(masks []uint64, text []byte, b byte) { matchPlain(masks, text, b) }

func stopChunks(masks []uint64, text []byte) { stopsPlain(masks, text) }
