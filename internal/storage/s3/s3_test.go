//go:build storage

package s3_test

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

	"sluice/internal/storage/glob"
	"sluice/internal/storage/s3"

	"golang.org/x/sync/errgroup"

	"sluice/internal/storage"
	"sluice/internal/storage/storagetest"
)

// behind gives the same place, reached through a proxy.
func behind(t *testing.T, fixture storagetest.Fixture, intercept func(http.ResponseWriter, *http.Request, http.Handler)) storagetest.Fixture {
	t.Setenv("AWS_ENDPOINT_URL_S3", storagetest.ProxyS3(t, intercept))
	fixture.Store = s3.New()
	return fixture
}

func TestS3ListsPageAfterPageFromAGlobsPrefix(t *testing.T) {
	fixture := storagetest.S3(t)
	var puts errgroup.Group
	puts.SetLimit(16)
	const count = 1100
	for i := range count {
		puts.Go(func() error { fixture.Put(t, fmt.Sprintf("log +%04d", i), ""); return nil })
	}
	storagetest.Must(t, puts.Wait())
	var mu sync.Mutex
	var listed []string
	proxied := behind(t, fixture, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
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
		storagetest.Must(t, glob.FindIn(t.Context(), proxied.Store, fixture.Folder, pattern, glob.Options{}, func(info storage.Info) error {
			got = append(got, storage.Name(info.Location))
			return nil
		}))
		if !slices.Equal(listed, want) || len(slices.Compact(got)) != map[int]int{2: count, 1: 10}[len(want)] || !slices.IsSorted(got) {
			t.Errorf("%s: %d matches from the listings %q", pattern, len(got), listed)
		}
	}
}

func TestS3FolderMarkersAreNoFiles(t *testing.T) {
	fixture := storagetest.S3(t)
	storagetest.Must(t, fixture.Store.Mkdir(fixture.Context, fixture.At("marked")))
	storagetest.Must(t, fixture.Store.Mkdir(fixture.Context, fixture.At("empty")))
	for _, name := range []string{"marked/zero", "old_$folder$", "old/tab\there"} {
		fixture.Put(t, name, "")
	}
	if got := fmt.Sprintf("%q", fixture.Contents(t, ".")); got != `map["marked/zero":"" "old/tab\there":""]` || !fixture.Stat(t, "empty").Mode.IsDir() {
		t.Errorf("got %s", got)
	}
}

func TestS3FailuresAreNamed(t *testing.T) {
	fixture := storagetest.S3(t)
	closed, err := net.Listen("tcp", "127.0.0.1:0")
	storagetest.Must(t, err)
	storagetest.Must(t, closed.Close())
	for words, setting := range map[string][2]string{
		"refused the credentials (InvalidAccessKeyId)":    {"AWS_ACCESS_KEY_ID", "nobody"},
		"refused the credentials (SignatureDoesNotMatch)": {"AWS_SECRET_ACCESS_KEY", "wrong"},
		"no AWS credentials were found":                   {"AWS_ACCESS_KEY_ID", ""},
		"AccessDenied":                                    {"AWS_NO_SIGN_REQUEST", "true"},
		"cannot reach the S3 server":                      {"AWS_ENDPOINT_URL", "http://" + closed.Addr().String()},
	} {
		t.Run(words, func(t *testing.T) {
			t.Setenv(setting[0], setting[1])
			_, err := s3.New().Stat(t.Context(), fixture.At("file"))
			if storagetest.WantError(t, err, words); errors.Is(err, fs.ErrNotExist) {
				t.Error("it passes for a missing file")
			}
		})
	}
	err = glob.Find(t.Context(), "", "s3://no-such-bucket/logs/*.gz", glob.Options{}, func(storage.Info) error { return nil })
	storagetest.WantError(t, err, "the bucket no-such-bucket does not exist")
}

func TestS3ThrottlingAndLostAnswersAreRetried(t *testing.T) {
	var seen sync.Map
	fixture := behind(t, storagetest.S3(t), func(w http.ResponseWriter, r *http.Request, server http.Handler) {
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
	for _, content := range []string{"small", storagetest.Noise(9 << 20)} {
		fixture.Put(t, fmt.Sprint(len(content)), content)
		fixture.WantContent(t, fmt.Sprint(len(content)), content)
	}
}

func TestS3ReadsResumeOnTheSameVersionOnly(t *testing.T) {
	direct, content := storagetest.S3(t), storagetest.Noise(1<<20)
	direct.Put(t, "file", content)
	var allowed atomic.Int32
	fixture := behind(t, direct, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		server.ServeHTTP(storagetest.BreakAfter(w, int(allowed.Load())), r)
	})
	allowed.Store(100_000)
	fixture.WantContent(t, "file", content)

	file := fixture.Stat(t, "file").File
	allowed.Store(0)
	storagetest.WantError(t, storage.Read(t.Context(), io.Discard, fixture.Store, file), "keeps breaking off at byte 0")

	allowed.Store(100_000)
	r, err := fixture.Store.Open(t.Context(), file, 0, file.Size)
	storagetest.Must(t, err)
	storagetest.Must(t, direct.Store.Remove(t.Context(), file.Location))
	direct.Put(t, "file", strings.ToUpper(content)[:len(content)])
	if _, err := io.Copy(io.Discard, r); !errors.Is(err, storage.ErrChanged) {
		t.Errorf("got %v", err)
	}
	storagetest.Must(t, r.Close())
}

func TestS3FollowsABucketToItsRegion(t *testing.T) {
	fixture := behind(t, storagetest.S3(t), func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if strings.Contains(r.Header.Get("Authorization"), "/eu-north-1/") {
			server.ServeHTTP(w, r)
			return
		}
		w.Header().Set("X-Amz-Bucket-Region", "eu-north-1")
		storagetest.RefuseS3(w, http.StatusMovedPermanently, "PermanentRedirect")
	})
	fixture.Put(t, "file", "text")
	fixture.WantContent(t, "file", "text")
}

func TestS3UploadsAppearAtPublishOrAreAborted(t *testing.T) {
	fixture, content := storagetest.S3(t), storagetest.Noise(17<<20)
	objects := s3.New()
	for _, name := range []string{"winner", "loser", "killed"} {
		w, err := objects.Stage(t.Context(), fixture.At("staging/"+name), fixture.At("out/a +%é"))
		storagetest.Must(t, err)
		_, err = io.WriteString(w, content)
		if storagetest.Must(t, err); name != "killed" {
			storagetest.Must(t, w.Close())
		}
	}
	if pending := storagetest.PendingUploads(t, fixture); pending != 3 || len(fixture.Contents(t, "out")) > 0 {
		t.Fatalf("%d uploads are pending, or one shows", pending)
	}
	_, err := objects.Prepare(t.Context(), fixture.At("staging/winner"), fixture.At("out/a +%é"), 1)
	storagetest.WantError(t, err, "but 1 were written")
	for range 2 {
		publish, err := objects.Prepare(t.Context(), fixture.At("staging/winner"), fixture.At("out/a +%é"), int64(len(content)))
		storagetest.Must(t, err)
		storagetest.Must(t, errors.Join(publish(t.Context()), publish(t.Context())))
	}
	storagetest.Must(t, s3.CopyInParts(t.Context(), fixture.Stat(t, "out/a +%é").File, fixture.At("out/copy"), 6<<20))
	storagetest.Must(t, objects.RemoveAll(t.Context(), fixture.At("staging")))
	got := fixture.Contents(t, ".")
	if pending := storagetest.PendingUploads(t, fixture); pending != 0 || len(got) != 2 || got["out/a +%é"] != content || got["out/copy"] != content {
		t.Errorf("%d uploads are pending, with %d files", pending, len(got))
	}
}

func TestS3ReadsTheRecordOfAnUpload(t *testing.T) {
	fixture := storagetest.S3(t)
	record, err := os.ReadFile("testdata/upload-v1.json")
	storagetest.Must(t, err)
	fixture.Put(t, ".part.sluice-upload", string(record))
	_, err = s3.New().Prepare(t.Context(), fixture.At("part"), fixture.At("elsewhere"), 0)
	storagetest.WantError(t, err, "it was uploaded as s3://bucket/out/part-00000")
	storagetest.Must(t, fixture.Store.Remove(t.Context(), fixture.At(".part.sluice-upload")))
	fixture.Put(t, ".part.sluice-upload", `{"version": 2}`)
	_, err = s3.New().Prepare(t.Context(), fixture.At("part"), fixture.At("elsewhere"), 0)
	storagetest.WantError(t, err, "has version 2")
	storagetest.Must(t, fixture.Store.Remove(t.Context(), fixture.At(".part.sluice-upload")))
}
