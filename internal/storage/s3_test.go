//go:build storage

package storage_test

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"sluice/internal/storage"
	"sluice/internal/storage/storagetest"
)

// behind gives the same place, reached through a proxy.
func behind(t *testing.T, place storagetest.Place, meddle func(http.ResponseWriter, *http.Request, http.Handler)) storagetest.Place {
	t.Setenv("AWS_ENDPOINT_URL_S3", storagetest.ProxyS3(t, meddle))
	place.Store = storage.NewS3()
	return place
}

func TestS3ListsPageAfterPageFromAGlobsPrefix(t *testing.T) {
	place := storagetest.S3(t)
	var puts errgroup.Group
	puts.SetLimit(16)
	const count = 1100
	for i := range count {
		puts.Go(func() error { place.Put(t, fmt.Sprintf("log +%04d", i), ""); return nil })
	}
	must(t, puts.Wait())
	var mu sync.Mutex
	var listed []string
	proxied := behind(t, place, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if query := r.URL.Query(); query.Has("delimiter") {
			mu.Lock()
			listed = append(listed, storage.Name(query.Get("prefix")))
			mu.Unlock()
		}
		server.ServeHTTP(w, r)
	})
	for pattern, want := range map[string][]string{"log*": {"log", "log"}, "log +001?": {"log +001"}} {
		var got []string
		listed = nil
		must(t, storage.GlobOn(t.Context(), proxied.Store, place.Folder, pattern, func(info storage.Info) error {
			got = append(got, storage.Name(info.Location))
			return nil
		}))
		if !slices.Equal(listed, want) || len(slices.Compact(got)) != map[int]int{2: count, 1: 10}[len(want)] || !slices.IsSorted(got) {
			t.Errorf("%s: %d matches from the listings %q", pattern, len(got), listed)
		}
	}
}

func TestS3FolderMarkersAreNoFiles(t *testing.T) {
	place := storagetest.S3(t)
	must(t, place.Store.Mkdir(place.Context, place.At("marked")))
	must(t, place.Store.Mkdir(place.Context, place.At("empty")))
	for _, name := range []string{"marked/zero", "old_$folder$", "old/tab\there"} {
		place.Put(t, name, "")
	}
	if got := fmt.Sprintf("%q", place.Contents(t, ".")); got != `map["marked/zero":"" "old/tab\there":""]` || !stat(t, place, "empty").Mode.IsDir() {
		t.Errorf("got %s", got)
	}
}

func TestS3FailuresAreNamed(t *testing.T) {
	place := storagetest.S3(t)
	closed, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	must(t, closed.Close())
	for words, setting := range map[string][2]string{
		"refused the credentials (InvalidAccessKeyId)":    {"AWS_ACCESS_KEY_ID", "nobody"},
		"refused the credentials (SignatureDoesNotMatch)": {"AWS_SECRET_ACCESS_KEY", "wrong"},
		"no AWS credentials were found":                   {"AWS_ACCESS_KEY_ID", ""},
		"AccessDenied":                                    {"AWS_NO_SIGN_REQUEST", "true"},
		"cannot reach the S3 server":                      {"AWS_ENDPOINT_URL", "http://" + closed.Addr().String()},
	} {
		t.Run(words, func(t *testing.T) {
			t.Setenv(setting[0], setting[1])
			_, err := storage.NewS3().Stat(t.Context(), place.At("file"))
			if wantWords(t, err, words); errors.Is(err, fs.ErrNotExist) {
				t.Error("it passes for a missing file")
			}
		})
	}
	_, err = matches(t.Context(), "s3://no-such-bucket/logs/*.gz")
	wantWords(t, err, "the bucket no-such-bucket does not exist")
}

func TestS3ThrottlingAndLostAnswersAreRetried(t *testing.T) {
	var seen sync.Map
	place := behind(t, storagetest.S3(t), func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		tries, _ := seen.LoadOrStore(r.Header.Get("Amz-Sdk-Invocation-Id"), new(atomic.Int32))
		switch try := tries.(*atomic.Int32).Add(1); {
		case try == 1:
			storagetest.RefuseS3(w, http.StatusServiceUnavailable, "SlowDown")
		case try == 2:
			storagetest.RefuseS3(w, http.StatusTooManyRequests, "Busy")
		case try == 3 && !r.URL.Query().Has("uploads"):
			server.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		default:
			server.ServeHTTP(w, r)
		}
	})
	for _, content := range []string{"small", noise(9 << 20)} {
		place.Put(t, fmt.Sprint(len(content)), content)
		wantContent(t, place, fmt.Sprint(len(content)), content)
	}
}

func TestS3ReadsResumeOnTheSameVersionOnly(t *testing.T) {
	direct, content := storagetest.S3(t), noise(1<<20)
	direct.Put(t, "file", content)
	var allowed atomic.Int32
	place := behind(t, direct, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		server.ServeHTTP(storagetest.BreakAfter(w, int(allowed.Load())), r)
	})
	allowed.Store(100_000)
	wantContent(t, place, "file", content)

	file := stat(t, place, "file").File
	allowed.Store(0)
	wantWords(t, storage.Read(t.Context(), io.Discard, place.Store, file), "keeps breaking off at byte 0")

	allowed.Store(100_000)
	r, err := place.Store.Open(t.Context(), file, 0, file.Size)
	must(t, err)
	must(t, direct.Store.Remove(t.Context(), file.Location))
	direct.Put(t, "file", strings.ToUpper(content)[:len(content)])
	if _, err := io.Copy(io.Discard, r); !errors.Is(err, storage.ErrChanged) {
		t.Errorf("got %v", err)
	}
	must(t, r.Close())
}

func TestS3FollowsABucketToItsRegion(t *testing.T) {
	place := behind(t, storagetest.S3(t), func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if strings.Contains(r.Header.Get("Authorization"), "/eu-north-1/") {
			server.ServeHTTP(w, r)
			return
		}
		w.Header().Set("X-Amz-Bucket-Region", "eu-north-1")
		storagetest.RefuseS3(w, http.StatusMovedPermanently, "PermanentRedirect")
	})
	place.Put(t, "file", "text")
	wantContent(t, place, "file", "text")
}

func TestS3UploadsAppearAtPublishOrAreAborted(t *testing.T) {
	place, content := storagetest.S3(t), noise(17<<20)
	flat := storage.NewS3()
	for _, name := range []string{"winner", "loser", "killed"} {
		w, err := flat.Stage(t.Context(), place.At("staging/"+name), place.At("out/a +%é"))
		must(t, err)
		_, err = io.WriteString(w, content)
		if must(t, err); name != "killed" {
			must(t, w.Close())
		}
	}
	if pending := storagetest.PendingUploads(t, place); pending != 3 || len(place.Contents(t, "out")) > 0 {
		t.Fatalf("%d uploads are pending, or one shows", pending)
	}
	_, err := flat.Prepare(t.Context(), place.At("staging/winner"), place.At("out/a +%é"), 1)
	wantWords(t, err, "but 1 were written")
	for range 2 {
		publish, err := flat.Prepare(t.Context(), place.At("staging/winner"), place.At("out/a +%é"), int64(len(content)))
		must(t, err)
		must(t, errors.Join(publish(t.Context()), publish(t.Context())))
	}
	must(t, storage.CopyInParts(t.Context(), stat(t, place, "out/a +%é").File, place.At("out/copy"), 6<<20))
	must(t, flat.RemoveAll(t.Context(), place.At("staging")))
	got := place.Contents(t, ".")
	if pending := storagetest.PendingUploads(t, place); pending != 0 || len(got) != 2 || got["out/a +%é"] != content || got["out/copy"] != content {
		t.Errorf("%d uploads are pending, with %d files", pending, len(got))
	}
}

func TestS3ReadsTheRecordOfAnUpload(t *testing.T) {
	place := storagetest.S3(t)
	record, err := os.ReadFile("testdata/upload-v1.json")
	must(t, err)
	place.Put(t, ".part.sluice-upload", string(record))
	_, err = storage.NewS3().Prepare(t.Context(), place.At("part"), place.At("elsewhere"), 0)
	wantWords(t, err, "it was uploaded as s3://bucket/out/part-00000")
	must(t, place.Store.Remove(t.Context(), place.At(".part.sluice-upload")))
	place.Put(t, ".part.sluice-upload", `{"version": 2}`)
	_, err = storage.NewS3().Prepare(t.Context(), place.At("part"), place.At("elsewhere"), 0)
	wantWords(t, err, "has version 2")
	must(t, place.Store.Remove(t.Context(), place.At(".part.sluice-upload")))
}
