package task

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"slices"
	"strconv"
	"testing"
)

func TestSubsamplerPassesWholeRecordsFromAllOver(t *testing.T) {
	const records, factor = 100_000, 16
	var text []byte
	for i := range records {
		text = fmt.Appendf(text, "%d,\"two\nlines, \"\"quoted\"\"\"\n", i)
	}
	sampled := func(writeBytes int) []byte {
		var out bytes.Buffer
		sub := newSubsampler(&out, factor, true, 7)
		for block := range slices.Chunk(text, writeBytes) {
			if _, err := sub.Write(block); err != nil {
				t.Fatal(err)
			}
		}
		if err := sub.flush(); err != nil || sub.scale() < factor*0.8 || sub.scale() > factor*1.2 {
			t.Fatal(err, sub.scale())
		}
		return out.Bytes()
	}
	sample := sampled(len(text))
	if !bytes.Equal(sample, sampled(13)) {
		t.Error("the sample depends on the size of the writes")
	}
	rows, err := csv.NewReader(bytes.NewReader(sample)).ReadAll()
	if err != nil || rows[0][0] != "0" {
		t.Fatal(err, rows[:1])
	}
	var tenths [10]int
	for _, row := range rows {
		i, _ := strconv.Atoi(row[0])
		tenths[i*10/records]++
	}
	if slices.Max(tenths[:]) > slices.Min(tenths[:])*5/4 {
		t.Errorf("the tenths of the input gave %v records", tenths)
	}
}
