package bundle_test

import (
	"archive/tar"
	"bytes"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/s2"

	"sluice/internal/bundle"
	"sluice/internal/bundle/bundletest"
	"sluice/internal/frontend/ship"
)

type tree = bundletest.Tree

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestDamagedStreamNeverGivesOtherFiles(t *testing.T) {
	files := tree{"a": "some text"}
	hash, stream := bundletest.Pack(t, files)
	_, other := bundletest.Pack(t, tree{"a": "more text"})
	streams := [][]byte{other}
	for i := range stream {
		flipped := bytes.Clone(stream)
		flipped[i] ^= 1
		streams = append(streams, flipped, stream[:i])
	}
	for i, damaged := range streams {
		if dir := t.TempDir(); bundle.Unpack(bytes.NewReader(damaged), hash, dir) == nil && !maps.Equal(bundletest.ReadTree(t, dir), files) {
			t.Errorf("stream %d was accepted", i)
		}
	}
}

func TestUnpackingStaysInItsFolder(t *testing.T) {
	for _, archive := range []string{
		bundletest.Tar(t, tar.Header{Name: "../escaped"}),
		bundletest.Tar(t, tar.Header{Name: "up", Typeflag: tar.TypeSymlink, Linkname: ".."}, tar.Header{Name: "up/escaped"}),
	} {
		stream := bytes.NewBufferString("sluice bundle 1\n")
		compressor := s2.NewWriter(stream, s2.WriterBlockSize(64<<10))
		must(t, errors.Join(compressor.EncodeBuffer([]byte(archive)), compressor.Close()))
		top := bundletest.WriteTree(t, tree{"inside/a": ""})
		err := bundle.Unpack(stream, "", filepath.Join(top, "inside"))
		if _, escaped := bundletest.ReadTree(t, top)["escaped"]; escaped || err == nil || !strings.Contains(err.Error(), "escapes") {
			t.Errorf("escaped: %v, %v", escaped, err)
		}
	}
}

func TestBundleOfVersion1(t *testing.T) {
	const hash = "19f4bb3b186661e648c236fd8bb067fd725b6672de68746bf62ddc080f991dd2"
	files := tree{"map.sh": "#!/bin/sh\ncat\n", "data/words": "a\r\n"}
	stream, err := os.ReadFile("testdata/v1.bundle")
	must(t, err)
	dir := t.TempDir()
	must(t, bundle.Unpack(bytes.NewReader(stream), hash, dir))
	if got := bundletest.ReadTree(t, dir); !maps.Equal(got, files) {
		t.Errorf("%q", got)
	}
	today, err := ship.Collect(ship.Spec{Folder: bundletest.WriteTree(t, files), Files: []ship.Entry{{Path: "."}}})
	must(t, err)
	if today.Hash() != hash {
		t.Errorf("the same files now hash to %s", today.Hash())
	}
	later := strings.Replace(string(stream), "sluice bundle 1", "sluice bundle 2", 1)
	if err := bundle.Unpack(strings.NewReader(later), hash, t.TempDir()); err == nil || !strings.Contains(err.Error(), "sluice bundle 2") {
		t.Errorf("a later version: got %v", err)
	}
}
