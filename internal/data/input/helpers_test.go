package input

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sluice/internal/data/codec"
	"sluice/internal/fault"
	"sluice/internal/plan"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// tree writes files, compressing those whose suffix asks for it. Content "->x" makes a link to x.
func tree(t testing.TB, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o777))
		if target, ok := strings.CutPrefix(content, "->"); ok {
			must(t, os.Symlink(target, path))
		} else {
			write(t, path, content)
		}
	}
	return dir
}

func write(t testing.TB, path, content string) {
	t.Helper()
	if packing := codec.Of(path, codec.All()); packing != "" {
		var packed bytes.Buffer
		w, err := codec.NewWriter(&packed, packing)
		must(t, err)
		_, err = w.Write([]byte(content))
		must(t, err)
		must(t, w.Close())
		content = packed.String()
	}
	must(t, os.WriteFile(path, []byte(content), 0o666))
}

// jobOver makes a job of one source, which reads all of dir unless patterns are given.
func jobOver(dir string, source plan.Source, patterns ...string) *plan.Job {
	if patterns == nil {
		patterns = []string{"."}
	}
	for _, pattern := range patterns {
		source.Inputs = append(source.Inputs, plan.Input{Base: dir, Pattern: pattern})
	}
	source.Format.Codecs = codec.All()
	return &plan.Job{
		Folder: dir,
		Output: plan.Output{Location: filepath.Join(dir, "out")},
		Stages: []plan.Stage{{Sources: []plan.Source{source}, Shuffle: &plan.Shuffle{}}},
	}
}

// lay gives a job's layout as it is after travelling.
func lay(t testing.TB, job *plan.Job, slots int) *plan.Layout {
	t.Helper()
	layout, err := (Earlier{}).Plan(t.Context(), job, 0, slots)
	must(t, err)
	text, err := json.Marshal(layout)
	must(t, err)
	var travelled plan.Layout
	must(t, json.Unmarshal(text, &travelled))
	return &travelled
}

// feedAll gives what each map reads, and their lines in all.
func feedAll(t testing.TB, job *plan.Job, layout *plan.Layout, bufferBytes int) (fed []string, lines int64, err error) {
	for _, split := range layout.Splits {
		var out strings.Builder
		stats, err := feed(t.Context(), &out, job.Stages[0].Sources[split.Source].Format, split, nil, bufferBytes)
		if err != nil {
			return nil, 0, err
		}
		fed, lines = append(fed, out.String()), lines+stats.Lines
	}
	return fed, lines, nil
}

func wantFault(t *testing.T, err error, class fault.Class, words ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error; want one with %q", words)
	}
	if got := fault.From(err).Class; got != class {
		t.Errorf("%v: class %s, want %s", err, got, class)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("error %q lacks %q", err, word)
		}
	}
}
