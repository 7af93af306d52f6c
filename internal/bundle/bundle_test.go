package bundle

import (
	"bytes"
	"context"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sluice/pipes"
)

type tree = map[string]string

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// writeTree makes a folder of files. A content that starts with "-> " makes a symbolic link.
func writeTree(t testing.TB, files tree) string {
	dir := t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		if target, ok := strings.CutPrefix(content, "-> "); ok {
			must(t, os.Symlink(target, path))
		} else {
			must(t, os.WriteFile(path, []byte(content), 0o644))
		}
	}
	return dir
}

func readTree(t testing.TB, dir string) tree {
	files := tree{}
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		if target, err := os.Readlink(filepath.Join(dir, name)); err == nil {
			files[name] = "-> " + target
			return nil
		}
		content, err := os.ReadFile(filepath.Join(dir, name))
		files[name] = string(content)
		return err
	}))
	return files
}

func collect(t testing.TB, spec Spec) *Bundle {
	t.Helper()
	b, err := Collect(spec)
	must(t, err)
	return b
}

func encode(t testing.TB, b *Bundle) []byte {
	var stream bytes.Buffer
	n, err := b.WriteTo(&stream)
	if err != nil || n != int64(stream.Len()) {
		t.Fatalf("wrote %d of %d bytes: %v", n, stream.Len(), err)
	}
	return stream.Bytes()
}

func opener(stream []byte) func(context.Context) (io.ReadCloser, error) {
	return func(context.Context) (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(stream)), nil }
}

func populate(t testing.TB, prepared *Prepared) string {
	dir := t.TempDir()
	must(t, prepared.Populate(dir))
	return dir
}

// ship returns a working folder with what spec ships.
func ship(t testing.TB, spec Spec) string {
	t.Helper()
	b := collect(t, spec)
	if b == nil {
		return t.TempDir()
	}
	prepared, err := NewCache(t.TempDir()).Prepare(t.Context(), b.Hash(), opener(encode(t, b)), nil)
	must(t, err)
	return populate(t, prepared)
}

func scripts(texts ...string) (commands []pipes.Command) {
	for _, text := range texts {
		commands = append(commands, pipes.Command{Script: text})
	}
	return commands
}

// runIn returns what a script prints.
func runIn(t testing.TB, dir, script string) string {
	t.Helper()
	var output strings.Builder
	command := pipes.Command{Script: script, Dir: dir, Env: []string{"PATH=" + os.Getenv("PATH")}, Log: &output}
	if _, err := pipes.Run(t.Context(), command, feedLine, nil); err != nil {
		t.Errorf("%s: %v\n%s", script, err, &output)
	}
	return output.String()
}

func feedLine(stdin io.Writer) error {
	_, err := io.WriteString(stdin, "ok\n")
	return err
}

func TestScriptsRunHoweverTheyWereSaved(t *testing.T) {
	folder := writeTree(t, tree{
		"plain.sh":    "#!/bin/sh\ncat\n",
		"crlf":        "#!/bin/sh\r\nif true; then\r\n  cat\r\nfi\r\n",
		"marked":      byteOrderMark + "#! /bin/sh\ncat\n",
		"mixed":       "#!/bin/sh\nif true; then\r\n  cat\r\nfi\r\n",
		"bare":        byteOrderMark + "if true; then\r\n  cat\r\nfi\r\n",
		"cr":          "#!/bin/sh\r# Comment\rcat\r",
		"cr.awk":      "# Comment\r{ print }\r",
		"wide":        "\xfe\xff" + widened("#!/bin/sh\r\ncat\r\n"),
		"wide.py":     "\xfe\xff" + widened("print(input())\r\n"),
		"outer.sh":    ". ./inner.sh\r\n",
		"inner.sh":    "cat\r\n",
		"program":     "{ print \\\r\n $1 }\r\n",
		"py/map.py":   byteOrderMark + "#!/usr/bin/env python3\r\nimport words\r\nprint(words.OK)\r\n",
		"py/words.py": "OK = 'ok'\r\n",
	})
	for _, script := range []string{
		"./plain.sh", "./crlf", "./marked", "./mixed", "./bare", "bash -e bare", "sh outer.sh", "cat | awk -v x=1 -f program",
		"./cr", "bash cr", "awk -f cr.awk", "./wide", "python3 wide.py",
		"awk -fprogram", "py/map.py", "python3 py/map.py", "sh -c './crlf | ./marked'",
	} {
		dir := ship(t, Spec{Folder: folder, Commands: scripts(script), Files: []Entry{{Path: "inner.sh"}}})
		if got := runIn(t, dir, script); got != "ok\n" {
			t.Errorf("%s printed %q", script, got)
		}
	}
}

// widened gives ASCII in big-endian UTF-16.
func widened(text string) string { return "\x00" + strings.Join(strings.Split(text, ""), "\x00") }
