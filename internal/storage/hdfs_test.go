//go:build storage

package storage_test

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"sluice/internal/plan"
	"sluice/internal/storage"
	"sluice/internal/storage/storagetest"
)

func TestHDFSGivesBlocksWithHostsAndRacks(t *testing.T) {
	place := storagetest.HDFS(t)
	place.Put(t, "file", noise(2<<20+5))
	info := stat(t, place, "file")
	blocks, err := place.Store.(storage.Spread).Blocks(t.Context(), info.File)
	if must(t, err); len(blocks) != 3 || info.BlockSize != 1<<20 {
		t.Fatalf("got %+v of size %d", blocks, info.BlockSize)
	}
	for i, block := range blocks {
		slices.Sort(block.Racks)
		if block.Start != int64(i)<<20 || block.End != min(block.Start+1<<20, info.Size) || len(block.Hosts) != 2 ||
			!slices.Contains(block.Hosts, "dn3") || !slices.Equal(block.Racks, []string{"/rack1", "/rack2"}) {
			t.Errorf("block %d is %+v", i, block)
		}
	}
}

func TestHDFSWorksOnThroughAFailoverAndWithoutADataNode(t *testing.T) {
	place, content := storagetest.HDFS(t), noise(6<<20+1)
	place.Put(t, "before", content)
	r, err := place.Store.Open(t.Context(), stat(t, place, "before").File, 0, int64(len(content)))
	must(t, err)
	first := make([]byte, 10)
	_, err = io.ReadFull(r, first)
	must(t, err)
	// It is alone in its rack, so it holds a copy of every block and is offered for every new one.
	storagetest.ControlHDFS(t, "stop/dn3")
	defer storagetest.ControlHDFS(t, "start/dn3")
	rest, err := io.ReadAll(r)
	if must(t, errors.Join(err, r.Close())); string(first)+string(rest) != content {
		t.Error("read other bytes")
	}
	for _, size := range []int{1, 1 << 20, len(content)} {
		place.Put(t, fmt.Sprint(size), content[:size])
		wantContent(t, place, fmt.Sprint(size), content[:size])
	}
	storagetest.ControlHDFS(t, "failover")
	place.Put(t, "after", "text")
	wantContent(t, place, "before", content)
}

func TestHDFSFindsItsNameNodeAndNamesItsFailures(t *testing.T) {
	place := storagetest.HDFS(t)
	resolved, err := storage.Resolve(t.Context(), strings.Replace(place.Folder, "testbed", "", 1))
	if must(t, err); resolved != place.Folder {
		t.Errorf("the default file system gave %s", resolved)
	}
	if _, err := place.Store.Stat(t.Context(), place.At("12:00")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a name that HDFS forbids gave %v", err)
	}
	t.Setenv("HADOOP_USER_NAME", "stranger")
	if _, err := storage.NewHDFS().Create(t.Context(), place.At("file")); !errors.Is(err, fs.ErrPermission) {
		t.Errorf("another user got %v", err)
	}
	closed, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	must(t, closed.Close())
	_, err = storage.NewHDFS().Stat(t.Context(), "hdfs://"+closed.Addr().String()+"/file")
	wantWords(t, err, "cannot reach the NameNode")

	conf := storagetest.Local(t)
	t.Setenv("HADOOP_CONF_DIR", conf.Folder)
	t.Setenv("KRB5_CONFIG", conf.At("missing"))
	conf.Put(t, "core-site.xml", "<configuration><property><name>hadoop.security.authentication</name><value>kerberos</value></property></configuration>")
	_, err = storage.NewHDFS().Stat(t.Context(), "hdfs:///file")
	wantWords(t, err, "names no NameNode")
	_, err = storage.NewHDFS().Stat(t.Context(), "hdfs://"+closed.Addr().String()+"/file")
	wantWords(t, err, "run kinit")
}

func TestHDFSReadsAnOpenFileToItsVisibleLength(t *testing.T) {
	place, content := storagetest.HDFS(t), noise(3<<20)
	beingWritten := func(file plan.File) bool {
		open, err := place.Store.(storage.Appendable).BeingWritten(t.Context(), file, time.Now())
		must(t, err)
		return open
	}
	written := 0
	// The NameNode hears only of a block's first flush. The sizes lie around the ends of blocks.
	for _, size := range []int{0, 10, 5000, 1 << 20, 1<<20 + 1, 1<<20 + 777, 2<<20 + 300_000} {
		storagetest.FlushHDFS(t, place.At("log"), content[written:size])
		written = size
		wantContent(t, place, "log", content[:size])
		if listed := place.Contents(t, ".")["log"]; listed != content[:size] || !beingWritten(stat(t, place, "log").File) {
			t.Fatalf("a listing gave %d of %d bytes, or the file passes for closed", len(listed), size)
		}
	}
	pinned := stat(t, place, "log").File
	blocks, err := place.Store.(storage.Spread).Blocks(t.Context(), pinned)
	if must(t, err); len(blocks) != 3 || blocks[2].End != pinned.Size {
		t.Errorf("the blocks are %+v", blocks)
	}
	storagetest.CloseHDFS(t, place.At("log"))
	var got strings.Builder
	must(t, storage.Read(t.Context(), &got, place.Store, pinned))
	if got.String() != content[:written] || beingWritten(stat(t, place, "log").File) {
		t.Error("closing the file changed what was pinned, or it passes for open")
	}
}

// This writer never tells the NameNode of its last block's bytes.
func TestHDFSReadsALastBlockThatTheNameNodeCountsAsEmpty(t *testing.T) {
	place, content := storagetest.HDFS(t), noise(1<<20+100)
	w, err := place.Store.Create(t.Context(), place.At("log"))
	must(t, err)
	defer w.Discard()
	_, err = io.WriteString(w, content)
	must(t, errors.Join(err, storage.FlushHDFS(w)))
	wantContent(t, place, "log", content)
}

func TestHDFSFollowsIncludesReferencesAndASymbolicUmask(t *testing.T) {
	place, conf := storagetest.HDFS(t), storagetest.Local(t)
	conf.Put(t, "core-site.xml", `<configuration xmlns:xi="http://www.w3.org/2001/XInclude">
		<xi:include href="`+os.Getenv("HADOOP_CONF_DIR")+`/hdfs-site.xml"/> <xi:include href="private.xml"/>
		<property><name>team</name><value>rx</value></property></configuration>`)
	conf.Put(t, "private.xml", `<property><name>fs.permissions.umask-mode</name><value>u=rwx,g=${team},o=</value><final>true</final></property>`)
	conf.Put(t, "hdfs-site.xml", `<configuration><property><name>fs.permissions.umask-mode</name><value>000</value></property></configuration>`)
	t.Setenv("HADOOP_CONF_DIR", conf.Folder)
	place.Store = storage.NewHDFS()
	place.Put(t, "site/file", "")
	place.Context = storage.WithFileSettings(place.Context, plan.FileSettings{Umask: new(uint32(0o077))})
	place.Put(t, "job/file", "")
	for name, want := range map[string]fs.FileMode{"site": 0o750, "site/file": 0o640, "job": 0o700, "job/file": 0o600} {
		if got := stat(t, place, name).Mode.Perm(); got != want {
			t.Errorf("%s has mode %o, want %o", name, got, want)
		}
	}
}
