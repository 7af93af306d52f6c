package output

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"sluice/internal/counter"
	"sluice/internal/fault"
	"sluice/internal/plan"
	"sluice/internal/storage/local"
)

func wantFault(t *testing.T, err error, class fault.Class, words string) {
	t.Helper()
	if err == nil || fault.From(err).Class != class || !strings.Contains(err.Error(), words) {
		t.Fatalf("got %v, want a fault of class %s with %q", err, class, words)
	}
}

func fixture(t *testing.T) string {
	text, err := os.ReadFile("testdata/manifest-v1.json")
	must(t, err)
	return string(text)
}

func TestOnlyWinnersArePublishedWithTheManifest(t *testing.T) {
	out := filepath.Join(t.TempDir(), "missing/parents", strings.Repeat("n", 255))
	s, err := begin(t.Context(), plan.Output{Location: out}, "old")
	must(t, err)
	_, err = stage(t.Context(), s, plan.Sink{}, "a loser", "and its second part")
	must(t, err)
	parts, err := stage(t.Context(), s, plan.Sink{}, "123456789")
	must(t, err)
	wantContents(t, out, nil)
	for range 2 {
		must(t, s.Commit(t.Context(), parts, counter.Set{counter.OutputLines: 1, counter.UserKey("parse", "bad"): 2}))
		must(t, s.Abort())
		wantContents(t, out, map[string]string{"part-00000": "123456789", ManifestName: fixture(t)})
		wantAlone(t, out)
	}
}

func TestIfExists(t *testing.T) {
	finished := map[string]string{"out/part-00000": "123456789", "out/_SUCCESS": fixture(t)}
	const runs, skipped, exists = "", "skipped", "already exists"
	for name, c := range map[string]struct {
		files               map[string]string
		fail, skip, replace string
	}{
		"finished":     {finished, exists, skipped, runs},
		"empty":        {nil, exists, runs, runs},
		"unfinished":   {map[string]string{"out/part-00000": ""}, exists, "holds part-00000", "holds part-00000"},
		"Hadoop's":     {map[string]string{"out/_SUCCESS": ""}, exists, skipped, "holds _SUCCESS"},
		"newer":        {map[string]string{"out/_SUCCESS": `{"version": 2, "files": {}}`}, exists, skipped, "_SUCCESS has version 2"},
		"added to":     {map[string]string{"out/_SUCCESS": fixture(t), "out/part-00000": "123456789", "out/a/.notes": ""}, exists, skipped, "holds a/.notes"},
		"lacks a part": {map[string]string{"out/_SUCCESS": fixture(t)}, exists, "part-00000 is missing", runs},
		"cut short":    {map[string]string{"out/_SUCCESS": fixture(t), "out/part-00000": "1234"}, exists, "has 4 bytes", runs},
		"altered":      {map[string]string{"out/_SUCCESS": fixture(t), "out/part-00000": "123456780"}, exists, "was altered", runs},
		"extra part":   {map[string]string{"out/_SUCCESS": fixture(t), "out/part-00000": "123456789", "out/part-00001": ""}, exists, "part-00001 is not listed", "holds part-00001"},
		"a file":       {map[string]string{"out": "text"}, "is a file", "is a file", "is a file"},
	} {
		for policy, want := range map[plan.IfExists]string{plan.Fail: c.fail, plan.Skip: c.skip, plan.Replace: c.replace} {
			t.Run(fmt.Sprint(name, " ", policy), func(t *testing.T) {
				dir := t.TempDir()
				out := filepath.Join(dir, "out")
				for name, content := range c.files {
					write(t, filepath.Join(dir, name), content)
				}
				if c.files == nil {
					must(t, os.Mkdir(out, 0o777))
				}
				err := run(t.Context(), local.Store{}, plan.Output{Location: out, IfExists: policy}, "new", "x")
				wantAlone(t, out)
				if want == runs {
					must(t, err)
					wantResult(t, out, "new", "x")
					return
				}
				if want != skipped || !errors.Is(err, ErrSkipped) {
					wantFault(t, err, fault.Refused, want)
				}
				wantContents(t, dir, c.files)
			})
		}
	}
}

func wantResult(t *testing.T, out, job string, texts ...string) {
	t.Helper()
	m, err := readManifest(t.Context(), local.Store{}, out)
	must(t, err)
	got := contents(t, out)
	if m.Job != job || len(m.Files) != len(texts) || len(got) != len(texts)+1 {
		t.Fatalf("want job %s with %q, got %q", job, texts, got)
	}
	for i, text := range texts {
		if got[m.Files[i].Name] != text {
			t.Fatalf("want %q, got %q", texts, got)
		}
	}
}

func TestOutputThatIsALinkStaysOne(t *testing.T) {
	dir := t.TempDir()
	link, target := filepath.Join(dir, "link"), filepath.Join(dir, "disk/out")
	must(t, os.Symlink("disk/out", link))
	for _, id := range []string{"first", "second"} {
		must(t, run(t.Context(), local.Store{}, plan.Output{Location: link, IfExists: plan.Replace}, id, id))
		wantResult(t, target, id, id)
		wantAlone(t, target)
	}
	s, err := begin(t.Context(), plan.Output{Location: link, IfExists: plan.Replace}, "third")
	must(t, err)
	_, err = begin(t.Context(), plan.Output{Location: target, IfExists: plan.Replace}, "fourth")
	wantFault(t, err, fault.Locked, "job third")
	if _, err = begin(t.Context(), plan.Output{Location: target, IfExists: plan.Skip}, "fifth"); !errors.Is(err, ErrSkipped) {
		t.Errorf("skipping a locked, finished output gave %v", err)
	}
	must(t, s.Abort())
}

func TestCommitChecksAgain(t *testing.T) {
	for policy, want := range map[plan.IfExists]string{plan.Fail: "already exists", plan.Skip: "holds notes", plan.Replace: "holds notes"} {
		out := filepath.Join(t.TempDir(), "out")
		s, err := begin(t.Context(), plan.Output{Location: out, IfExists: policy}, "job")
		must(t, err)
		write(t, filepath.Join(out, "notes"), "mine")
		wantFault(t, s.Commit(t.Context(), nil, nil), fault.Final, want)
		must(t, s.Abort())
		wantContents(t, filepath.Dir(out), map[string]string{"out/notes": "mine"})
	}
}

func TestCommitRefusesPartsThatAreNotAsWritten(t *testing.T) {
	out := filepath.Join(t.TempDir(), "out")
	s, err := begin(t.Context(), plan.Output{Location: out}, "job")
	must(t, err)
	parts, err := stage(t.Context(), s, plan.Sink{}, "abc")
	must(t, err)
	part := parts[0]
	for want, parts := range map[string][]plan.Part{
		"finding the staged": {{Name: "gone", Staged: "gone"}},
		"has 3 bytes":        {{Name: part.Name, Staged: part.Staged, Size: 4}},
		"cannot be named":    {{Name: "../x", Staged: part.Staged}},
		"two tasks":          {part, {Name: part.Name, Staged: "other"}},
	} {
		if err := s.Commit(t.Context(), parts, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	must(t, s.Abort())
	wantContents(t, filepath.Dir(out), nil)
}

// sweep calls try with a store that fails at its first operation, then its second, and so on.
func sweep(t *testing.T, template faulty, try func(t *testing.T, files *faulty, output plan.Output)) {
	for _, variant := range []string{"new", "exchange", "aside"} {
		for n, reached := 1, true; reached; n++ {
			files := template
			files.failAt, files.noExchange = n, variant == "aside"
			t.Run(fmt.Sprint(variant, n), func(t *testing.T) {
				output := plan.Output{Location: filepath.Join(t.TempDir(), "out"), IfExists: plan.Replace}
				if variant != "new" {
					write(t, filepath.Join(output.Location, "part-00000"), "123456789")
					write(t, filepath.Join(output.Location, ManifestName), fixture(t))
				}
				try(t, &files, output)
			})
			reached = files.calls >= n
		}
	}
}

func TestAFailedOperationPublishesNothing(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	for _, injected := range []error{syscall.EIO, syscall.ENOSPC} {
		sweep(t, faulty{err: injected}, func(t *testing.T, files *faulty, output plan.Output) {
			before := contents(t, output.Location)
			if err := run(t.Context(), files, output, "new", "a", "b"); err == nil {
				wantResult(t, output.Location, "new", "a", "b") // Only the cleanup can have failed.
			} else if wantContents(t, output.Location, before); !errors.Is(err, injected) {
				t.Errorf("got %v", err)
			}
			must(t, run(t.Context(), local.Store{}, output, "next", "c"))
			wantAlone(t, output.Location)
		})
	}
}

func TestATinyJobSyncsFourTimes(t *testing.T) {
	var files faulty
	must(t, run(t.Context(), &files, plan.Output{Location: filepath.Join(t.TempDir(), "out")}, "job", "a"))
	if files.syncs != 4 { // The part, the manifest, their folder and its parent.
		t.Errorf("%d syncs", files.syncs)
	}
}

func TestAKilledRunIsNoObstacle(t *testing.T) {
	const variable = "SLUICE_TEST_HOLD_OUTPUT"
	if out := os.Getenv(variable); out != "" {
		s, err := begin(t.Context(), plan.Output{Location: out}, "killed")
		must(t, err)
		_, err = stage(t.Context(), s, plan.Sink{}, "lost")
		must(t, err)
		fmt.Println(s.Location())
		_, _ = io.Copy(io.Discard, os.Stdin)
		must(t, s.Abort())
		return
	}
	output := plan.Output{Location: filepath.Join(t.TempDir(), "out")}
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), variable+"="+output.Location)
	_, stdinErr := child.StdinPipe()
	stdout, err := child.StdoutPipe()
	must(t, errors.Join(stdinErr, err, child.Start()))
	staging, err := bufio.NewReader(stdout).ReadString('\n')
	must(t, err)
	wantFault(t, run(t.Context(), local.Store{}, output, "early", "a"), fault.Locked, fmt.Sprint("process ", child.Process.Pid))
	must(t, child.Process.Kill())
	_ = child.Wait()

	must(t, run(t.Context(), local.Store{}, output, "next", "b"))
	_, err = NewAttempt(t.Context(), strings.TrimSpace(staging), "late", plan.Sink{TaskOutputDir: true})
	wantFault(t, err, fault.Failed, "cannot see")
	wantResult(t, output.Location, "next", "b")
	wantAlone(t, output.Location)
}
