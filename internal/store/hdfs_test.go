//go:build storage

package store_test

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"slices"
	"strings"
	"testing"

	"sluice/internal/store"
	"sluice/internal/store/storetest"
)

func TestHDFSGivesBlocksWithHostsAndRacks(t *testing.T) {
	place := storetest.HDFS(t)
	place.Put(t, "file", noise(2<<20+5))
	info := stat(t, place, "file")
	blocks, err := place.Store.(store.Spread).Blocks(t.Context(), info.File)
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
	place, content := storetest.HDFS(t), noise(6<<20+1)
	place.Put(t, "before", content)
	r, err := place.Store.Open(t.Context(), stat(t, place, "before").File, 0, int64(len(content)))
	must(t, err)
	first := make([]byte, 10)
	_, err = io.ReadFull(r, first)
	must(t, err)
	// It is alone in its rack, so it holds a copy of every block and is offered for every new one.
	storetest.ControlHDFS(t, "stop/dn3")
	defer storetest.ControlHDFS(t, "start/dn3")
	rest, err := io.ReadAll(r)
	if must(t, errors.Join(err, r.Close())); string(first)+string(rest) != content {
		t.Error("read other bytes")
	}
	for _, size := range []int{1, 1 << 20, len(content)} {
		place.Put(t, fmt.Sprint(size), content[:size])
		wantContent(t, place, fmt.Sprint(size), content[:size])
	}
	storetest.ControlHDFS(t, "failover")
	place.Put(t, "after", "text")
	wantContent(t, place, "before", content)
}

func TestHDFSFindsItsNameNodeAndNamesItsFailures(t *testing.T) {
	place := storetest.HDFS(t)
	resolved, err := store.Resolve(t.Context(), strings.Replace(place.Folder, "testbed", "", 1))
	if must(t, err); resolved != place.Folder {
		t.Errorf("the default file system gave %s", resolved)
	}
	if _, err := place.Store.Stat(t.Context(), place.At("12:00")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a name that HDFS forbids gave %v", err)
	}
	t.Setenv("HADOOP_USER_NAME", "stranger")
	if _, err := store.NewHDFS().Create(t.Context(), place.At("file")); !errors.Is(err, fs.ErrPermission) {
		t.Errorf("another user got %v", err)
	}
	closed, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	must(t, closed.Close())
	_, err = store.NewHDFS().Stat(t.Context(), "hdfs://"+closed.Addr().String()+"/file")
	wantWords(t, err, "cannot reach the NameNode")

	conf := storetest.Local(t)
	t.Setenv("HADOOP_CONF_DIR", conf.Folder)
	t.Setenv("KRB5_CONFIG", conf.At("missing"))
	conf.Put(t, "core-site.xml", "<configuration><property><name>hadoop.security.authentication</name><value>kerberos</value></property></configuration>")
	_, err = store.NewHDFS().Stat(t.Context(), "hdfs:///file")
	wantWords(t, err, "names no NameNode")
	_, err = store.NewHDFS().Stat(t.Context(), "hdfs://"+closed.Addr().String()+"/file")
	wantWords(t, err, "run kinit")
}
