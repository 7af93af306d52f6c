//go:build !purego

package simd

// matchChunks is matchPlain with SSE2. The text must have a whole chunk for each mask.
//
//go:noescape
func matchChunks(masks []uint64, text []byte, b byte)

// stopChunks is stopsPlain with SSE2.
//
//go:noescape
func stopChunks(masks []uint64, text []byte)
