package parquet

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"

	"sluice/internal/data/table"
	"sluice/internal/data/table/parquetwriter"
	"sluice/internal/plan"
)

var errOverBudget = errors.New("over budget")

// requestFor reads all of a file, with 8 MiB of memory and a budget of 64 MiB.
func requestFor(t testing.TB, file []byte) Request {
	return Request{
		Name: "in.parquet", File: io.NewSectionReader(bytes.NewReader(file), 0, int64(len(file))), End: math.MaxInt64, Memory: 8 << 20,
		Reserve: func(size int64) error {
			if size > 64<<20 {
				return errOverBudget
			}
			return nil
		},
		Scratch: func() (*os.File, error) { return os.CreateTemp(t.TempDir(), "") },
	}
}

func readLines(t testing.TB, request Request) (lines []string, err error) {
	err = Read(t.Context(), request, func(text []byte) error {
		lines = append(lines, strings.Split(string(text), "\n")...)
		return nil
	})
	return lines, err
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// randomTable writes a file whose columns c0, c1 and so on are in turn integers with nulls, and strings. It also returns
// the fields of each row. The writer's memory decides the size of pages and row groups.
func randomTable(t testing.TB, r *rand.Rand, width, rows int, codec plan.Codec, memory int64) (file []byte, names, lines []string) {
	var columns []plan.Column
	for i := range width {
		names = append(names, fmt.Sprint("c", i))
		columns = append(columns, plan.Column{Name: names[i], Type: []plan.ColumnType{plan.IntColumn, plan.StringColumn}[i%2]})
	}
	var out bytes.Buffer
	w, err := parquetwriter.New(&out, columns, codec, memory)
	must(t, err)
	row, fields, distinct := make([]table.Value, width), make([]string, width), 1+r.Int64N(1<<r.IntN(40))
	for range rows {
		for i := range row {
			row[i], fields[i] = table.Value{Null: true}, ""
			if n := r.Int64N(distinct); r.IntN(10) > 0 {
				fields[i] = strconv.FormatInt(n, 10)
				row[i] = table.Value{Int: n, Text: []byte(fields[i])}
			}
		}
		must(t, w.WriteRow(row))
		lines = append(lines, strings.Join(fields, "\t"))
	}
	must(t, w.Close())
	return out.Bytes(), names, lines
}
