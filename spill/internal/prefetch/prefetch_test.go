package prefetch

import (
	"math"
	"testing"
)

// The tests of spill show that results are the same with and without the purego tag.
func TestAnyPlaceIsHarmlessAndAllocatesNothing(t *testing.T) {
	places := []uint32{0, 1, 99, 100, 1 << 20, math.MaxUint32}
	data, items := make([]byte, 100), make([][4]uint64, 100)
	allocations := testing.AllocsPerRun(1, func() {
		for _, at := range places {
			Span(data, at, 300)
			Span(nil, at, 0)
		}
		Items(items, places)
	})
	if allocations != 0 {
		t.Errorf("allocated %v times", allocations)
	}
}
