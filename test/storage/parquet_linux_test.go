package storage

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

// The file is too large to be fetched whole. Without a cluster, the small --memory also gives it several row groups.
func TestParquetIsWrittenAndRead(t *testing.T) {
	onEachStore(t, func(s *site) {
		var lines, ids strings.Builder
		r := rand.New(rand.NewPCG(1, 0))
		for id := range 100_000 {
			fmt.Fprintf(&lines, "%d\t%x%x\n", id, r.Uint64(), r.Uint64())
			fmt.Fprintf(&ids, "%d\n", id)
		}
		s.place.Put(s.T, "in", lines.String())
		s.job(`
			input          = "@/in"
			output         = "@/table"
			split_size     = "1GiB"
			mapper         = "cat"
			output_format  = "parquet"
			output_columns = ["id:int", "text"]`)
		s.run("--memory", "16MiB")
		s.job(`
			input      = "@/table"
			output     = "@/out"
			columns    = ["id"]
			split_size = "1MiB"
			mapper     = "cat"`)
		s.run()
		if got, parts := s.parts("out"); got != ids.String() {
			s.Errorf("got %d bytes in %d parts, want %d bytes", len(got), parts, ids.Len())
		}
	})
}
