package workspace

import (
	"bytes"
	"compress/gzip"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sluice/examples"
	"sluice/internal/fault"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newWorkspace makes a workspace with the given files, beside a folder called outside. A content that starts with "-> " makes
// a symbolic link.
func newWorkspace(t *testing.T, files map[string]string) *Workspace {
	folder := filepath.Join(t.TempDir(), "workspace")
	all := map[string]string{
		"../outside/secret.csv": "secret\n1\n", "../outside/job.toml": "input = 'secret.csv'\noutput = 'out'\n",
		"data/a.csv": "city,n\nRome,1\n", "away": "-> ../outside", "linked/b.csv": "-> ../../outside/secret.csv",
	}
	maps.Copy(all, files)
	for name, content := range all {
		path := filepath.Join(folder, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		if target, isLink := strings.CutPrefix(content, "-> "); isLink {
			must(t, os.Symlink(target, path))
		} else {
			must(t, os.WriteFile(path, []byte(strings.ReplaceAll(content, "OUTSIDE", filepath.Join(folder, "../outside"))), 0o644))
		}
	}
	w, err := Open(folder, nil, "")
	must(t, err)
	t.Cleanup(w.Close)
	return w
}

func TestAJobThatReachesOutsideIsRefused(t *testing.T) {
	for _, text := range []string{
		"input = '../outside'", "input = 'OUTSIDE/secret.csv'", "input = 'away'", "input = 'away/*.csv'", "input = 'linked'", "input = '*/secret.csv'",
		"input = 'da*/../../outside'", "input = '{data,../outside}'", "input = '{data,OUTSIDE}'", "input = 'away/../outside'", "input = '~/x'",
		"input = 's3://bucket/x'", "input_list = 'data/a.csv'",
		"input = 'data'\nside = { s = '../outside' }", "input = 'data'\nside = { s = 'linked' }",
		"input = 'data'\nfiles = ['../outside/secret.csv']", "input = 'data'\nfiles = ['linked']", "input = 'data'\nmapper = 'cat - linked/b.csv'",
		"input = 'data'\noutput = '../out'", "input = 'data'\noutput = 'away/out'", "input = 'data'\noutput = 'far/dangling'", "input = 'data'\noutput = 'hdfs://host/out'",
	} {
		if !strings.Contains(text, "output") {
			text += "\noutput = 'out'"
		}
		w := newWorkspace(t, map[string]string{"job.toml": text + "\n", "far/dangling": "-> ../../outside/new"})
		if _, err := w.prepare(t.Context(), "job.toml"); err == nil || !strings.Contains(err.Error(), "workspace") {
			t.Errorf("%q gives %v", text, err)
		} else if next := fault.From(err).Next; strings.HasPrefix(err.Error(), "the output") && !strings.Contains(next, "output") {
			t.Errorf("%q gets the advice %q", text, next)
		}
	}
	w := newWorkspace(t, map[string]string{"sub/job.toml": "input = ['../data/*.csv', '../alias']\noutput = '../out/{{date}}'\n", "alias": "-> data"})
	_, err := w.prepare(t.Context(), "sub/job.toml")
	must(t, err)
}

func TestOnlyJobFilesAndDataWithinTheFolderCanBeNamed(t *testing.T) {
	const job = "input = 'data'\noutput = 'out'\n"
	w := newWorkspace(t, map[string]string{
		"job.toml": job, "job.txt": job, ".hidden/job.toml": job, "made/_SUCCESS": "", "made/deep/job.toml": job,
		"link.toml": "-> ../outside/job.toml", "posing.toml": "-> made/deep/job.toml",
	})
	for _, name := range []string{"../outside/job.toml", w.absolute("job.toml"), "away/job.toml", "link.toml", "posing.toml", "job.txt", ".hidden/job.toml", "made/deep/job.toml", "data", ""} {
		if _, err := w.describe(name); err == nil {
			t.Errorf("%q was taken for a job file", name)
		}
	}
	for _, name := range []string{"../outside/secret.csv", "away", "away/secret.csv", "linked/b.csv", "/", "s3://bucket/x", "data/*"} {
		_, saveErr := w.save(t.Context(), request{Job: "job.toml", Input: name + "/"})
		if names, err := w.columns(t.Context(), name, ""); err == nil || saveErr == nil {
			t.Errorf("%q was taken for input, with the columns %q", name, names)
		}
	}
	for _, name := range []string{"../new", "a/b", ".new", "data", "away", "-x", `a"b`, ""} {
		if _, err := w.create(t.Context(), request{Recipe: "grep", Name: name}); err == nil {
			t.Errorf("a job was created as %q", name)
		}
	}
	if c := w.contents(); !slices.Equal(c.Inputs, []string{"data/", "data/a.csv", "job.txt", "linked/", "made/"}) {
		t.Errorf("the inputs on offer are %q", c.Inputs)
	}
}

func TestAValueStaysData(t *testing.T) {
	const plain = "input = 'data'\noutput = 'out'\n"
	inCommand := func(command string) string { return plain + "env = { X = '{{p}}' }\nmapper = '''" + command + " '''" }
	for _, c := range []struct{ job, value, refusal string }{
		{inCommand(`grep -e "$X"`), `"; touch made; echo '\`, ""},
		{inCommand(`grep -e "$X"`), "GET /login", ""},
		{inCommand(`awk -v x="$X" '$1 == x'`), "a b", ""},
		{inCommand(`python3 m.py "$X"`), "a b", ""},
		{inCommand(`grep $X`), "-fdata", "option"},
		{inCommand(`grep $X`), "a ../../outside/secret.csv", "outside"},
		{inCommand(`cat "$X"`), os.TempDir() + "/x", "outside"},
		{inCommand(`[[ $X -gt 1 ]] && cat`), "a[$(touch made)]", "shell"},
		{inCommand(`$X`), "true", "job file"},
		{inCommand(`eval "grep $X"`), "a", "job file"},
		{inCommand(`cat | awk "/$X/"`), "a", "job file"},
		{inCommand(`sed "s/${X}//"`), "a", "job file"},
		{inCommand(`python3 -c "print($X)"`), "a", "job file"},
		{inCommand(`cat`), "a\nmapper = 'true'", "one line"},
		{inCommand(`cat`), "{{date}}", "template"},
		{plain + "env = { BASH_ENV = '{{p}}' }", "data/a.csv", "job file"},
		{plain + "files = ['data/{{p}}*']", "a", "job file"},
		{plain + "pass_env = ['{{p}}']", "HOME", "job file"},
		{plain + "reducer = 'builtin:{{p}}'", "sum; true", "job.toml:3"},
		{"input = 'data'\noutput = 'out/{{p}}'", "north", ""},
		{"input = 'data'\noutput = '{{p}}'", "m.py", "output's name"},
		{"input = '{{p}}'\noutput = 'out'", "../outside", "outside"},
		{"input = 'data/{{p}}'\noutput = 'out'", "../away/secret.csv", "outside"},
	} {
		text := c.job + "\n[params]\np = 'a'\n"
		w := newWorkspace(t, map[string]string{"job.toml": text, "m.py": ""})
		_, err := w.save(t.Context(), request{Job: "job.toml", Values: map[string]string{"p": c.value}})
		form, loadErr := w.load("job.toml")
		must(t, loadErr)
		switch {
		case c.refusal == "" && (err != nil || form.Params[0].Value != c.value):
			t.Errorf("%q in %q was not saved: %v", c.value, c.job, err)
		case c.refusal != "" && (err == nil || !strings.Contains(err.Error(), c.refusal) || form.Text != text):
			t.Errorf("%q in %q gives %v, and the file\n%s", c.value, c.job, err, form.Text)
		}
	}
}

func TestSavingChangesOnlyTheValue(t *testing.T) {
	const text = "input = 'data'\noutput = 'out'\nreducer = 'cat'\nreducers = '{{n}}'\n[params]\nn = 1  # Few.\n"
	for _, end := range []string{"\n", "\r\n"} {
		w := newWorkspace(t, map[string]string{"job.toml": strings.ReplaceAll(text, "\n", end)})
		_, err := w.save(t.Context(), request{Job: "job.toml", Values: map[string]string{"n": " 3 "}})
		must(t, err)
		saved, err := w.root.ReadFile("job.toml")
		if want := strings.NewReplacer("\n", end, "n = 1", "n = 3").Replace(text); err != nil || string(saved) != want {
			t.Errorf("the file is %q, want %q: %v", saved, want, err)
		}
	}
}

func TestEveryRecipeCanBeFilledIn(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	w := newWorkspace(t, nil)
	for _, recipe := range examples.List() {
		created, err := w.create(t.Context(), request{Recipe: recipe.Name, Name: recipe.Name})
		must(t, err)
		d, values := created.(description), map[string]string{}
		for _, param := range d.Params {
			if _, err := w.stat(strings.TrimSuffix(param.Value, "/")); err == nil || !param.Path {
				values[param.Name] = param.Value
			}
		}
		if _, err := w.save(t.Context(), request{Job: d.Job, Values: values}); err != nil || d.Problem != "" {
			t.Errorf("%s: %v %s", recipe.Name, err, d.Problem)
		}
	}
}

func TestAnInputsColumnsAreOffered(t *testing.T) {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, _ = io.WriteString(writer, "city\tn\nRome\t1\n")
	must(t, writer.Close())
	for name, content := range map[string]string{
		"plain.csv": "city,n\nRome,1\n", "excel.csv": "\uFEFFsep=;\r\ncity;n\r\nRome, Italy;1\r\n", "titled.csv": "Sales\n\n\"city\",n\nRome,1,extra\n",
		"wide.csv": "\xff\xfec\x00i\x00t\x00y\x00,\x00n\x00\n\x00", "packed.tsv.gz": packed.String(), "lines.jsonl": "{\"city\": \"Rome\"}\n{\"n\": 1}\n",
	} {
		w := newWorkspace(t, map[string]string{"in/" + name: content})
		if names, err := w.columns(t.Context(), "in/", ""); err != nil || !slices.Equal(names, []string{"city", "n"}) {
			t.Errorf("%s has the columns %q: %v", name, names, err)
		}
	}
}
