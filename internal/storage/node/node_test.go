package node_test

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"sluice/internal/storage/glob"
	"sluice/internal/storage/stores"

	"sluice/internal/plan"
	"sluice/internal/storage"
	"sluice/internal/storage/node"
	"sluice/internal/storage/storagetest"
)

func withNodes(t *testing.T, directory ...node.Executor) context.Context {
	return node.WithDirectory(t.Context(), &node.Directory{List: func(context.Context) ([]node.Executor, error) { return directory, nil }})
}

func storeOf(t *testing.T, location string) storage.Store {
	files, err := stores.For(location)
	storagetest.Must(t, err)
	return files
}

func matches(ctx context.Context, pattern string) (locations []string, err error) {
	err = glob.Find(ctx, "", pattern, glob.Options{}, func(info storage.Info) error {
		locations = append(locations, info.Location)
		return nil
	})
	return locations, err
}

func TestNothingOutsideAShareIsReached(t *testing.T) {
	disk := storagetest.Local(t)
	disk.Put(t, "shared/inside", "public")
	disk.Put(t, "shared-not/secret", "private")
	for link, target := range map[string]string{"up": "../shared-not", "absolute": disk.At("shared-not"), "file": "../shared-not/secret", "good": disk.At("shared/inside")} {
		storagetest.Must(t, os.Symlink(target, disk.At("shared/"+link)))
	}
	ctx, root := withNodes(t, storagetest.Serve(t, "a", disk.At("shared"))), "node://a"+disk.At("shared")
	files := storeOf(t, root)
	for _, folder := range []string{root + "-not", root + "/../shared-not", root + "/up", root + "/absolute"} {
		secret, fresh := folder+"/secret", folder+"/new"
		_, statErr := files.Stat(ctx, secret)
		_, openErr := files.Open(ctx, plan.File{Location: secret, Size: 7}, 0, 7)
		_, createErr := files.Create(ctx, fresh)
		_, listErr := matches(ctx, folder+"/*")
		for i, err := range []error{
			statErr, openErr, createErr, listErr, files.Mkdir(ctx, fresh), files.Remove(ctx, secret), files.RemoveAll(ctx, secret), files.Sync(ctx, secret),
			files.Rename(ctx, secret, root+"/taken"), files.Rename(ctx, root+"/inside", fresh), files.Exchange(ctx, root+"/inside", secret), files.RemoveAll(ctx, root),
		} {
			if storagetest.WantError(t, err, "outside what that executor shares"); !errors.Is(err, fs.ErrPermission) {
				t.Errorf("%s, operation %d: got %v", folder, i, err)
			}
		}
	}
	_, err := files.Open(ctx, plan.File{Location: root + "/file", Size: 7}, 0, 7)
	storagetest.WantError(t, err, "a link leads outside")
	for entry, err := range files.List(ctx, root, nil) {
		storagetest.Must(t, err)
		if name := storage.Name(entry.Location); entry.Mode.IsRegular() != (name == "inside" || name == "good") || entry.Link == (name == "inside") {
			t.Errorf("listed %+v", entry)
		}
	}
	storagetest.Must(t, files.RemoveAll(ctx, root+"/up"))
	if got := disk.Contents(t, "shared-not"); len(got) != 1 || got["secret"] != "private" {
		t.Errorf("outside the share: %q", got)
	}
}

func TestEveryNodeOrNone(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	disk := storagetest.Local(t)
	disk.Put(t, "log\xff.gz", "")
	a, b := storagetest.Serve(t, "a", disk.Folder), storagetest.Serve(t, "b", disk.Folder)
	pattern := "node://*" + disk.At("*.gz")
	got, err := matches(withNodes(t, b, a), pattern)
	if want := []string{"node://a" + disk.At("log\xff.gz"), "node://b" + disk.At("log\xff.gz")}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
	closed, err := net.Listen("tcp", "127.0.0.1:0")
	storagetest.Must(t, err)
	storagetest.Must(t, closed.Close())
	for words, ctx := range map[string]context.Context{
		"node c is down, so":        withNodes(t, a, node.Executor{Name: "c", Down: true}),
		"node c is down or cut off": withNodes(t, a, node.Executor{Name: "c", Address: "http://" + closed.Addr().String()}),
		"shares no folder":          withNodes(t, a, storagetest.Serve(t, "c")),
		"no executor named *":       withNodes(t),
		"no cluster is named":       t.Context(),
	} {
		_, err := matches(ctx, pattern)
		storagetest.WantError(t, err, words)
	}
	_, err = storeOf(t, pattern).Stat(withNodes(t, a), "node://*/out")
	storagetest.WantError(t, err, "names no single executor")
}

func TestACallToAPausedNodeEndsWhenItIsGivenUp(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	t.Parallel()
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	storagetest.Must(t, err)
	defer func() { _ = silent.Close() }()
	var asked atomic.Bool
	ctx := node.WithDirectory(t.Context(), &node.Directory{List: func(context.Context) ([]node.Executor, error) {
		return []node.Executor{{Name: "a", Address: "http://" + silent.Addr().String(), Down: asked.Swap(true)}}, nil
	}})
	_, err = storeOf(t, "node://a/x").Stat(ctx, "node://a/x")
	storagetest.WantError(t, err, "node a is down")
}

func TestAFileThatChangesWhileANodeSendsIt(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	fixture := storagetest.Node(t)
	fixture.Put(t, "file", strings.Repeat("x", 32<<20))
	info, err := fixture.Store.Stat(fixture.Context, fixture.At("file"))
	storagetest.Must(t, err)
	whole, err := fixture.Store.Open(fixture.Context, info.File, 0, info.Size)
	storagetest.Must(t, err)
	part, err := fixture.Store.Open(fixture.Context, info.File, 0, info.Size)
	storagetest.Must(t, err)
	storagetest.Must(t, os.Truncate(strings.TrimPrefix(info.Location, "node://a"), info.Size-1))
	if _, err = io.Copy(io.Discard, whole); !errors.Is(err, storage.ErrChanged) {
		t.Errorf("reading to the end gave %v", err)
	}
	if err := errors.Join(whole.Close(), part.Close()); !errors.Is(err, storage.ErrChanged) {
		t.Errorf("closing early gave %v", err)
	}
}

func TestALeaseLapses(t *testing.T) {
	fixture := storagetest.Node(t)
	fixture.Put(t, "other", "")
	lock, err := fixture.Store.Lock(fixture.Context, fixture.At("own"))
	storagetest.Must(t, err)
	for age, want := range map[time.Duration]bool{0: true, storage.LeaseTime + time.Second: false} {
		then := time.Now().Add(-age)
		storagetest.Must(t, os.Chtimes(filepath.Join(strings.TrimPrefix(fixture.Folder, "node://a"), "other"), then, then))
		if held, err := lock.Held(fixture.Context, fixture.At("other")); held != want || err != nil {
			t.Errorf("at %v: held is %t, %v", age, held, err)
		}
	}
	storagetest.Must(t, lock.Close())
}
