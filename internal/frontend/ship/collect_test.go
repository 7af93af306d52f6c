package ship

import (
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"sluice/internal/bundle/bundletest"
	"sluice/internal/fault"
)

func jobFolder(t *testing.T) string {
	top := bundletest.WriteTree(t, tree{
		"job/map.py": "", "job/helper.py": "", "job/.#map.py": "-> nowhere", "job/stop words.txt": "", "job/model.bin": "",
		"job/in.txt": "", "job/logs/a.log": "", "job/out/part-00000": "", "job/odd[1].txt": "", "job/link": "-> ../far/x.txt",
		"job/lib/a.py": "", "job/lib/b.py": "", "job/lib/deep/c.txt": "", "job/lib/__pycache__/a.pyc": "", "job/lib/.env": "",
		"job/.venv/pyvenv.cfg": "", "job/.venv/bin/python": "", "far/x.txt": "", "far/sub/y.txt": "", "far/model.bin": "",
		"loop/self": "-> .", "job/package.json": "", "job/js/m.js": "",
	})
	must(t, os.Rename(filepath.Join(top, "job"), filepath.Join(top, "job[0]")))
	return filepath.Join(top, "job[0]")
}

func shippedNames(t *testing.T, spec Spec) string {
	t.Helper()
	return strings.Join(slices.Sorted(maps.Keys(bundletest.ReadTree(t, unpacked(t, spec)))), ",")
}

func TestNamedFilesAreShippedUnasked(t *testing.T) {
	folder := jobFolder(t)
	for script, want := range map[string]string{
		"python3 map.py":                           "helper.py,map.py",
		"node js/m.js":                             "js/m.js,package.json",
		"python3 -m lib.a":                         "lib/a.py,lib/b.py",
		"python3 '" + folder + "/lib/a.py'":        "lib/a.py,lib/b.py",
		`grep -vf "stop words.txt"`:                "stop words.txt",
		"run --model=./model.bin <link":            "link,model.bin",
		"MODEL=model.bin run":                      "model.bin",
		`awk '{ getline < "lib/deep/c.txt" }'`:     "lib/deep/c.txt",
		"ls lib . .. / ../far/x.txt # model.bin":   "",
		"cat >model.bin":                           "",
		"echo in.txt logs/a.log out/part-00000":    "",
		".venv/bin/python -c 'print(\"nothing\")'": "",
	} {
		spec := Spec{Folder: folder, Commands: scripts(script), Data: []string{"in.*", "logs", folder + "/out", "*.py"}}
		if got := shippedNames(t, spec); got != want {
			t.Errorf("%s ships %q, want %q", script, got, want)
		}
	}
}

func TestListedFilesGetTheirNames(t *testing.T) {
	folder := jobFolder(t)
	for want, entry := range map[string]Entry{
		"lib/a.py": {Path: "./lib/a.py"},
		"a.py":     {Path: "lib/a.py", Alias: "a.py"},
		"m/odel":   {Path: "model.bin", Alias: "m/odel"},
		"x.txt":    {Path: "../far/x.txt"},
		"in.txt":   {Path: folder + "/in.txt"},

		"logs/a.log":        {Path: "logs"},
		"deep/c.txt":        {Path: "lib/deep/", Alias: "deep"},
		"odd[1].txt":        {Path: "odd[1].txt", Glob: true},
		"lib/a.py,lib/b.py": {Path: "lib/*.py", Glob: true},
		"sub/y.txt,x.txt":   {Path: "../far/**/*.txt", Glob: true},

		"l/.env,l/a.py,l/b.py,l/deep/c.txt":        {Path: "lib", Alias: "l"},
		"lib/deep/c.txt,odd[1].txt,stop words.txt": {Path: "**/*.{txt,log}", Glob: true},
		"helper.py,js/m.js,lib/.env,lib/a.py,lib/b.py,lib/deep/c.txt,link,map.py,model.bin,odd[1].txt,package.json,stop words.txt": {Path: "."},
	} {
		if got := shippedNames(t, Spec{Folder: folder, Files: []Entry{entry, entry}, Data: []string{"in.txt", "logs", "out"}}); got != want {
			t.Errorf("%+v ships %q, want %q", entry, got, want)
		}
	}
}

func TestListedNameWinsOverTheFolder(t *testing.T) {
	folder := bundletest.WriteTree(t, tree{"table": "stale", "v2": "echo fresh", "other": ""})
	spec := Spec{Folder: folder, Files: []Entry{{Path: "v2", Alias: "table"}}, Commands: scripts("./table")}
	if got := bundletest.RunIn(t, unpacked(t, spec), "./table"); got != "fresh\n" {
		t.Error(got)
	}
}

func expectRefusal(t *testing.T, spec Spec, want string) {
	t.Helper()
	if _, err := Collect(spec); err == nil || fault.From(err).Class != fault.Refused || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want a refusal with %q", err, want)
	}
}

func TestBadEntriesAreRefused(t *testing.T) {
	folder := jobFolder(t)
	must(t, syscall.Mkfifo(filepath.Join(folder, "fifo"), 0o644))
	must(t, os.Truncate(filepath.Join(folder, "in.txt"), 2<<30+1))
	for want, files := range map[string][]Entry{
		"cannot ship gone.txt: no such file":          {{Path: "gone.txt", Glob: true}},
		"cannot ship *.gone: it matches nothing":      {{Path: "*.gone", Glob: true}},
		"only one can be called a":                    {{Path: "*.py", Glob: true, Alias: "a"}},
		"would both be shipped as model.bin":          {{Path: "model.bin"}, {Path: "../far/model.bin"}},
		"would both be shipped as lib":                {{Path: "model.bin", Alias: "lib"}, {Path: "lib/a.py"}},
		"outside the working folder":                  {{Path: "map.py", Alias: "../map.py"}},
		"neither a file nor a folder":                 {{Path: "fifo"}},
		"links to a folder that holds it":             {{Path: "../loop"}},
		"empty name":                                  {{}},
		"in.txt: it takes the shipped files past the": {{Path: "in.txt"}},
	} {
		expectRefusal(t, Spec{Folder: folder, Files: files}, want)
	}
}

func TestDataStaysByteForByte(t *testing.T) {
	files := tree{
		"words": byteOrderMark + "a\r\nb\r\n", "t.csv": "a,b\r\n", "sound": "#!AMR\r\n", "empty": "", "caf\xe9": "x",
		"app": "#!/usr/bin/env python3\r\nPK\x00\r\n", "http.sh": "#!/bin/sh\ncat <<E\nGET /\r\nE\n",
	}
	spec := Spec{Folder: bundletest.WriteTree(t, files), Files: []Entry{{Path: "."}}, Commands: scripts("grep -f words | sh http.sh t.csv | awk -f x t.csv")}
	if got := bundletest.ReadTree(t, unpacked(t, spec)); !maps.Equal(got, files) {
		t.Errorf("%q", got)
	}
}

func TestHashFollowsContentAlone(t *testing.T) {
	hash := func(files tree, mode os.FileMode, modified int64) string {
		folder := bundletest.WriteTree(t, files)
		for name := range files {
			must(t, os.Chmod(filepath.Join(folder, name), mode))
			must(t, os.Chtimes(filepath.Join(folder, name), time.Time{}, time.Unix(modified, 0)))
		}
		return collect(t, Spec{Folder: folder, Files: []Entry{{Path: "."}}}).Hash()
	}
	base := hash(tree{"a": "1", "d/b": "2"}, 0o644, 1)
	if hash(tree{"a": "1", "d/b": "2"}, 0o600, 2) != base {
		t.Error("the folder, times or umask changed the hash")
	}
	others := []string{hash(tree{"a": "1", "d/b": "3"}, 0o644, 1), hash(tree{"a": "1", "d/c": "2"}, 0o644, 1), hash(tree{"a": "1", "d/b": "2"}, 0o755, 1)}
	if i := slices.Index(others, base); i >= 0 {
		t.Errorf("change %d kept the hash", i)
	}
}

func TestFileChangedAfterCollectingIsRefused(t *testing.T) {
	folder := bundletest.WriteTree(t, tree{"a": "1"})
	b := collect(t, Spec{Folder: folder, Files: []Entry{{Path: "a"}}})
	before := encode(t, b)
	must(t, os.WriteFile(filepath.Join(folder, "a"), []byte("1 and more, as in a log"), 0o644))
	if !slices.Equal(encode(t, b), before) {
		t.Error("appending changed the bundle")
	}
	must(t, os.WriteFile(filepath.Join(folder, "a"), []byte("2"), 0o644))
	if _, err := b.WriteTo(io.Discard); err == nil {
		t.Error("no error")
	}
}

func TestMentions(t *testing.T) {
	for padding := 32<<10 - 12; padding < 32<<10+24; padding += 3 {
		folder := bundletest.WriteTree(t, tree{"map.py": "", "lib.py": strings.Repeat("#", padding) + "INPUT_FILE"})
		b := collect(t, Spec{Folder: folder, Commands: scripts("python3 map.py $TASK")})
		if !b.Mentions("x", "INPUT_FILE") || b.Mentions("OUTPUT") {
			t.Errorf("wrong at offset %d", padding)
		}
	}
}

func TestAGlobMayLieInAFolderWithWildcardsInItsName(t *testing.T) {
	folder := bundletest.WriteTree(t, tree{"d [1]/x/a.txt": "wanted", "d 1/x/a.txt": "other"})
	got := bundletest.ReadTree(t, unpacked(t, Spec{Folder: folder, Files: []Entry{{Path: "d [1]/x/*.txt", Glob: true}}}))
	if len(got) != 1 || got["d [1]/x/a.txt"] != "wanted" {
		t.Errorf("shipped %q", got)
	}
}
