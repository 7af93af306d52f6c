package stored

import (
	"testing"

	"sluice/internal/cluster/blob"
)

// The fixture is the layout of an incremental job on one CSV file, whose header is skipped.
func TestAReleasedLayoutOpens(t *testing.T) {
	layout, err := blob.LoadLayout(t.Context(), blob.Folder("testdata"), "25e97e1.layout")
	check(t, err)
	if layout.Reducers != 2 || len(layout.Splits) != 1 || len(layout.Splits[0].Pieces) != 1 {
		t.Fatalf("got %+v", layout)
	}
	if piece := layout.Splits[0].Pieces[0]; piece.File.Location != "/tmp/logs/a.csv" || piece.End != 12 {
		t.Errorf("got %+v", piece)
	}
}
