package requirements

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func write(t *testing.T, dir string, files map[string]string) {
	t.Helper()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func project(t *testing.T) string {
	dir := t.TempDir()
	write(t, dir, map[string]string{
		"more/base.txt": "-c pins.txt\n./pkg\n-r ../requirements.txt\n", "more/pins.txt": "six==1.16.0\n", "my list.txt": "",
		"pkg/setup.py": "", "pkg/lib/code.py": "1", "wheels/a-1-py3-none-any.whl": "a", "b.tar.gz": "b", "six/unrelated": "",
	})
	return dir
}

func TestReadFindsLocalInputs(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("six\r\n./pkg\r\n")
	for text, want := range map[string]string{
		"six\nrequests[socks]>=2 ; os_name != 'a/b'\n# ./gone\nx @ https://host/x.whl\n-e git+https://host/x#egg=x\n-r https://host/r.txt": "",
		"--index-url https://host/simple --require-hashes\n--no-binary :all:\n-f https://host/links\n-f absent\n/absent/a.whl":             "",
		"-r more/base.txt # shared":                     "more/base.txt more/pins.txt pkg",
		"--constraint=more/pins.txt\n-rmore/pins.txt":   "more/pins.txt",
		`-r "my list.txt"`:                              "my list.txt",
		"--no-index --find-links ./wheels":              "wheels",
		"wheels/a-1-py3-none-any.whl \\\n --hash=sha:1": "wheels/a-1-py3-none-any.whl",
		"b.tar.gz; python_version > '3'":                "b.tar.gz",
		"-e pkg[fast]":                                  "pkg",
		"-e .":                                          ".",
		"name[fast] @ file:pkg#egg=name":                "pkg",
		"./${KNOWN}\n./${UNKNOWN}":                      "pkg",
		"\ufeff./pkg\r\n":                               "pkg",
		utf16:                                           "pkg",
	} {
		dir := project(t)
		write(t, dir, map[string]string{"requirements.txt": text})
		found, err := Read(dir, "requirements.txt", map[string]string{"KNOWN": "pkg"})
		if err != nil {
			t.Errorf("%q: %v", text, err)
			continue
		}
		var paths []string
		for _, input := range found.Inputs[1:] {
			paths = append(paths, input.Path)
		}
		if got := strings.Join(paths, " "); got != want {
			t.Errorf("%q needs %q, want %q", text, got, want)
		}
	}
}

func TestReadNamesWhatIsWrong(t *testing.T) {
	for text, want := range map[string]string{
		"six\n-r gone.txt":  "requirements.txt:2: gone.txt does not exist",
		"./gone":            "requirements.txt:1: gone does not exist",
		"-r pkg":            "requirements.txt:1: pkg is not a requirements file",
		"s\x00i\x00x\x00\n": "requirements.txt is not text; save it as UTF-8",
	} {
		dir := project(t)
		write(t, dir, map[string]string{"requirements.txt": text})
		if _, err := Read(dir, "requirements.txt", nil); err == nil || err.Error() != want {
			t.Errorf("%q gives %v, want %s", text, err, want)
		}
	}
}

func TestDigestFollowsContent(t *testing.T) {
	digestWith := func(changes ...string) string {
		dir := project(t)
		write(t, dir, map[string]string{"requirements.txt": "-r more/base.txt\n-f wheels\n"})
		for _, name := range changes {
			write(t, dir, map[string]string{name: "changed"})
		}
		found, err := Read(dir, "requirements.txt", nil)
		if err != nil {
			t.Fatal(err)
		}
		digest, err := found.Digest()
		if err != nil {
			t.Fatal(err)
		}
		return digest
	}
	digests := []string{digestWith()}
	if digestWith("b.tar.gz", "pkg/x.egg-info/PKG-INFO", "pkg/build/bdist.linux/x", "pkg/lib/__pycache__/code.pyc") != digests[0] {
		t.Error("the folder, an unrelated file or a build's remains changed the digest")
	}
	for _, name := range []string{"more/pins.txt", "pkg/lib/code.py", "pkg/build/code.py", "wheels/a-1-py3-none-any.whl", "wheels/a-2-py3-none-any.whl"} {
		digest := digestWith(name)
		if slices.Contains(digests, digest) {
			t.Errorf("%s does not count", name)
		}
		digests = append(digests, digest)
	}
}
