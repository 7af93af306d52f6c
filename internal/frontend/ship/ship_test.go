package ship

import (
	"bytes"
	"strings"
	"testing"

	"sluice/internal/bundle"
	"sluice/internal/bundle/bundletest"
	"sluice/pipes"
)

type tree = map[string]string

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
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

// unpacked returns a working folder with what spec ships.
func unpacked(t testing.TB, spec Spec) string {
	t.Helper()
	b := collect(t, spec)
	if b == nil {
		return t.TempDir()
	}
	dir := t.TempDir()
	must(t, bundle.Unpack(bytes.NewReader(encode(t, b)), b.Hash(), dir))
	return dir
}

func scripts(texts ...string) (commands []pipes.Command) {
	for _, text := range texts {
		commands = append(commands, pipes.Command{Script: text})
	}
	return commands
}

func TestScriptsRunHoweverTheyWereSaved(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	folder := bundletest.WriteTree(t, tree{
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
		dir := unpacked(t, Spec{Folder: folder, Commands: scripts(script), Files: []Entry{{Path: "inner.sh"}}})
		if got := bundletest.RunIn(t, dir, script); got != "ok\n" {
			t.Errorf("%s printed %q", script, got)
		}
	}
}

// widened gives ASCII in big-endian UTF-16.
func widened(text string) string { return "\x00" + strings.Join(strings.Split(text, ""), "\x00") }
