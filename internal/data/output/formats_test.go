package output

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"testing"

	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/storage/local"
)

// The fixture is of a run that died with the last output renamed aside.
func TestAWorkFolderOfVersion1IsTakenOver(t *testing.T) {
	dir := t.TempDir()
	out := filepath.Join(dir, "out")
	must(t, os.CopyFS(filepath.Join(dir, ".out.sluice"), os.DirFS("testdata/work-v1")))
	if _, err := begin(t.Context(), plan.Output{Location: out, IfExists: plan.Skip}, "new"); !errors.Is(err, ErrSkipped) {
		t.Fatalf("got %v", err)
	}
	wantContents(t, dir, map[string]string{"out/part-00000": "123456789", "out/_SUCCESS": fixture(t)})
}

func TestAWorkFolderOfALaterVersionIsLeftAlone(t *testing.T) {
	dir, files := t.TempDir(), map[string]string{".out.sluice/run2,x/lock": "", ".out.sluice/job-x/part": "staged"}
	for name, content := range files {
		write(t, filepath.Join(dir, name), content)
	}
	_, err := begin(t.Context(), plan.Output{Location: filepath.Join(dir, "out")}, "new")
	wantFault(t, err, fault.Locked, "run2,x has version 2")
	wantContents(t, dir, files)
}

func TestIntentsAreReadByTheirVersion(t *testing.T) {
	s := &Staging{store: local.Store{}, workFolder: t.TempDir()}
	text, err := os.ReadFile("testdata/intent-v1.json")
	must(t, err)
	write(t, filepath.Join(s.workFolder, "publishing-1"), string(text))
	names, err := s.unfinishedNames(t.Context())
	if err != nil || !maps.Equal(names, map[string]bool{"part-00000": true, "part-00001": true}) {
		t.Errorf("got %v, %v", names, err)
	}
	write(t, filepath.Join(s.workFolder, "publishing-2"), `{"version": 2}`)
	_, err = s.unfinishedNames(t.Context())
	wantFault(t, err, fault.Refused, "publishing-2 has version 2")
}
