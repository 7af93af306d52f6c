package ship

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"testing"

	"sluice/internal/bundle/bundletest"
)

func gzipOf(t *testing.T, text string) string {
	var data bytes.Buffer
	compressor := gzip.NewWriter(&data)
	_, err := compressor.Write([]byte(text))
	must(t, err)
	must(t, compressor.Close())
	return data.String()
}

func zipOf(t *testing.T, files tree) string {
	var data bytes.Buffer
	archive := zip.NewWriter(&data)
	for name, content := range files {
		file, err := archive.Create(name)
		must(t, err)
		_, err = file.Write([]byte(content))
		must(t, err)
	}
	must(t, archive.Close())
	return data.String()
}

func TestArchivesAreUnpacked(t *testing.T) {
	tools := bundletest.Tar(t,
		tar.Header{Name: "./", Mode: 0o555},
		tar.Header{Name: "./bin/tool", Mode: 0o750},
		tar.Header{Name: "./notes", Mode: 0o644},
		tar.Header{Name: "notes", Mode: 0o644},
		tar.Header{Name: "same", Typeflag: tar.TypeLink, Linkname: "./bin/tool"},
		tar.Header{Name: "bin/sh", Typeflag: tar.TypeSymlink, Linkname: "/bin/sh"},
		tar.Header{Name: "fifo", Typeflag: tar.TypeFifo},
	)
	folder := bundletest.WriteTree(t, tree{
		"pack/a.tar": tools, "b.tgz": gzipOf(t, tools), "pack/c.jar": zipOf(t, tree{`d\run`: "#!/bin/sh\r\necho ok\r\n", "e/": "", "t.sh": "a\r\n", "t.txt": "a\r\n"}),
	})
	dir := unpacked(t, Spec{Folder: folder, Commands: scripts("cat b.tgz"), Archives: []Entry{
		{Path: "pack/a.tar", Alias: "a"}, {Path: "b.tgz"}, {Path: "pack/c.jar", Alias: "c.jar"},
	}})
	want := tree{"c.jar/d/run": "#!/bin/sh\necho ok\n", "c.jar/t.sh": "a\n", "c.jar/t.txt": "a\r\n"}
	for _, top := range []string{"a", "b.tgz"} {
		maps.Copy(want, tree{top + "/bin/tool": "./bin/tool", top + "/notes": "notes", top + "/same": "./bin/tool", top + "/bin/sh": "-> /bin/sh"})
	}
	if got := bundletest.ReadTree(t, dir); !maps.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
	for name, want := range map[string]fs.FileMode{"a/bin/tool": 0o750, "a/notes": 0o644, "c.jar/d/run": 0o755} {
		if info, err := os.Stat(filepath.Join(dir, name)); err != nil || info.Mode() != want {
			t.Errorf("%s: %v, %v", name, info, err)
		}
	}
}

func TestBadArchivesAreRefused(t *testing.T) {
	link := tar.Header{Name: "link", Typeflag: tar.TypeSymlink, Linkname: ".."}
	good := gzipOf(t, bundletest.Tar(t, tar.Header{Name: "a"}))
	for _, test := range []struct{ archive, want string }{
		{bundletest.Tar(t, tar.Header{Name: "a/../../b"}), "outside the archive's folder"},
		{bundletest.Tar(t, tar.Header{Name: "/b"}), "outside the archive's folder"},
		{zipOf(t, tree{`..\b`: ""}), "outside the archive's folder"},
		{bundletest.Tar(t, link, tar.Header{Name: "link/b"}), "clashes with an earlier file or link"},
		{bundletest.Tar(t, tar.Header{Name: "a", Typeflag: tar.TypeLink, Linkname: "../map.py"}), "not in the archive"},
		{"some text", "not a zip, tar or tgz"},
		{"", "not a zip, tar or tgz"},
		{good[:len(good)-4], "unexpected EOF"},
		{good[:len(good)-8] + "12345678", "checksum"},
		{oversizedZip(t), "2 GiB"},
		{oversizedTar(t), "2 GiB"},
	} {
		expectRefusal(t, Spec{Folder: bundletest.WriteTree(t, tree{"x": test.archive}), Archives: []Entry{{Path: "x"}}}, test.want)
	}
}

// The oversized archives only declare their sizes, so reading any content would fail otherwise.
func oversizedZip(t *testing.T) string {
	var data bytes.Buffer
	archive := zip.NewWriter(&data)
	for _, name := range []string{"a", "b", "c"} {
		_, err := archive.CreateRaw(&zip.FileHeader{Name: name, Method: zip.Deflate, UncompressedSize64: 1 << 30})
		must(t, err)
	}
	must(t, archive.Close())
	return data.String()
}

func oversizedTar(t *testing.T) string {
	var data bytes.Buffer
	must(t, tar.NewWriter(&data).WriteHeader(&tar.Header{Name: "a", Size: 3 << 30}))
	return data.String()
}
