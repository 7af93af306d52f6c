//go:build storage

package hdfs_test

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

	"sluice/internal/storage/hdfs"
	"sluice/internal/storage/stores"

	"sluice/internal/plan"
	"sluice/internal/storage"
	"sluice/internal/storage/storagetest"
)

func TestHDFSGivesBlocksWithHostsAndRacks(t *testing.T) {
	fixture := storagetest.HDFS(t)
	fixture.Put(t, "file", storagetest.Noise(2<<20+5))
	info := fixture.Stat(t, "file")
	blocks, err := fixture.Store.(storage.BlockLocator).Blocks(t.Context(), info.File)
	if storagetest.Must(t, err); len(blocks) != 3 || info.BlockSize != 1<<20 {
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
	fixture, content := storagetest.HDFS(t), storagetest.Noise(6<<20+1)
	fixture.Put(t, "before", content)
	r, err := fixture.Store.Open(t.Context(), fixture.Stat(t, "before").File, 0, int64(len(content)))
	storagetest.Must(t, err)
	first := make([]byte, 10)
	_, err = io.ReadFull(r, first)
	storagetest.Must(t, err)
	// dn3 is alone in its rack, so it holds a replica of every block and is assigned every new one.
	storagetest.ControlHDFS(t, "stop/dn3")
	defer storagetest.ControlHDFS(t, "start/dn3")
	rest, err := io.ReadAll(r)
	if storagetest.Must(t, errors.Join(err, r.Close())); string(first)+string(rest) != content {
		t.Error("read other bytes")
	}
	for _, size := range []int{1, 1 << 20, len(content)} {
		fixture.Put(t, fmt.Sprint(size), content[:size])
		fixture.WantContent(t, fmt.Sprint(size), content[:size])
	}
	storagetest.ControlHDFS(t, "failover")
	fixture.Put(t, "after", "text")
	fixture.WantContent(t, "before", content)
}

func TestHDFSFindsItsNameNodeAndNamesItsFailures(t *testing.T) {
	fixture := storagetest.HDFS(t)
	resolved, err := stores.Resolve(t.Context(), strings.Replace(fixture.Folder, "testbed", "", 1))
	if storagetest.Must(t, err); resolved != fixture.Folder {
		t.Errorf("the default file system gave %s", resolved)
	}
	if _, err := fixture.Store.Stat(t.Context(), fixture.At("12:00")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a name that HDFS forbids gave %v", err)
	}
	t.Setenv("HADOOP_USER_NAME", "stranger")
	if _, err := hdfs.New().Create(t.Context(), fixture.At("file")); !errors.Is(err, fs.ErrPermission) {
		t.Errorf("another user got %v", err)
	}
	closed, err := net.Listen("tcp", "127.0.0.1:0")
	storagetest.Must(t, err)
	storagetest.Must(t, closed.Close())
	_, err = hdfs.New().Stat(t.Context(), "hdfs://"+closed.Addr().String()+"/file")
	storagetest.WantError(t, err, "cannot reach the NameNode")

	conf := storagetest.Local(t)
	t.Setenv("HADOOP_CONF_DIR", conf.Folder)
	t.Setenv("KRB5_CONFIG", conf.At("missing"))
	conf.Put(t, "core-site.xml", "<configuration><property><name>hadoop.security.authentication</name><value>kerberos</value></property></configuration>")
	_, err = hdfs.New().Stat(t.Context(), "hdfs:///file")
	storagetest.WantError(t, err, "names no NameNode")
	_, err = hdfs.New().Stat(t.Context(), "hdfs://"+closed.Addr().String()+"/file")
	storagetest.WantError(t, err, "run kinit")
}

func TestHDFSReadsAnOpenFileToItsVisibleLength(t *testing.T) {
	fixture, content := storagetest.HDFS(t), storagetest.Noise(3<<20)
	beingWritten := func(file plan.File) bool {
		open, err := fixture.Store.(storage.Appendable).BeingWritten(t.Context(), file, time.Now())
		storagetest.Must(t, err)
		return open
	}
	written := 0
	// The NameNode learns only of a block's first flush. The sizes are near block boundaries.
	for _, size := range []int{0, 10, 5000, 1 << 20, 1<<20 + 1, 1<<20 + 777, 2<<20 + 300_000} {
		storagetest.FlushHDFS(t, fixture.At("log"), content[written:size])
		written = size
		fixture.WantContent(t, "log", content[:size])
		if listed := fixture.Contents(t, ".")["log"]; listed != content[:size] || !beingWritten(fixture.Stat(t, "log").File) {
			t.Fatalf("a listing gave %d of %d bytes, or the file passes for closed", len(listed), size)
		}
	}
	pinned := fixture.Stat(t, "log").File
	blocks, err := fixture.Store.(storage.BlockLocator).Blocks(t.Context(), pinned)
	if storagetest.Must(t, err); len(blocks) != 3 || blocks[2].End != pinned.Size {
		t.Errorf("the blocks are %+v", blocks)
	}
	storagetest.CloseHDFS(t, fixture.At("log"))
	var got strings.Builder
	storagetest.Must(t, storage.Read(t.Context(), &got, fixture.Store, pinned))
	if got.String() != content[:written] || beingWritten(fixture.Stat(t, "log").File) {
		t.Error("closing the file changed what was pinned, or it passes for open")
	}
}

// This writer never tells the NameNode of its last block's bytes.
func TestHDFSReadsALastBlockThatTheNameNodeCountsAsEmpty(t *testing.T) {
	fixture, content := storagetest.HDFS(t), storagetest.Noise(1<<20+100)
	w, err := fixture.Store.Create(t.Context(), fixture.At("log"))
	storagetest.Must(t, err)
	defer w.Discard()
	_, err = io.WriteString(w, content)
	storagetest.Must(t, errors.Join(err, hdfs.Flush(w)))
	fixture.WantContent(t, "log", content)
}

func TestHDFSFollowsIncludesReferencesAndASymbolicUmask(t *testing.T) {
	fixture, conf := storagetest.HDFS(t), storagetest.Local(t)
	conf.Put(t, "core-site.xml", `<configuration xmlns:xi="http://www.w3.org/2001/XInclude">
		<xi:include href="`+os.Getenv("HADOOP_CONF_DIR")+`/hdfs-site.xml"/> <xi:include href="private.xml"/>
		<property><name>team</name><value>rx</value></property></configuration>`)
	conf.Put(t, "private.xml", `<property><name>fs.permissions.umask-mode</name><value>u=rwx,g=${team},o=</value><final>true</final></property>`)
	conf.Put(t, "hdfs-site.xml", `<configuration><property><name>fs.permissions.umask-mode</name><value>000</value></property></configuration>`)
	t.Setenv("HADOOP_CONF_DIR", conf.Folder)
	fixture.Store = hdfs.New()
	fixture.Put(t, "site/file", "")
	fixture.Context = storage.WithFileSettings(fixture.Context, plan.FileSettings{Umask: new(uint32(0o077))})
	fixture.Put(t, "job/file", "")
	for name, want := range map[string]fs.FileMode{"site": 0o750, "site/file": 0o640, "job": 0o700, "job/file": 0o600} {
		if got := fixture.Stat(t, name).Mode.Perm(); got != want {
			t.Errorf("%s has mode %o, want %o", name, got, want)
		}
	}
}
