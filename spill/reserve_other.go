//go:build !linux || purego

package spill

func reserve[T keyPointer | slot | cachedRecord](_ *Buffer, n int) ([]T, error) {
	return make([]T, n), nil
}
