package s3_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"sluice/internal/storage/glob"
	"sluice/internal/storage/s3"

	"sluice/internal/fault"
	"sluice/internal/storage"
	"sluice/internal/storage/storagetest"
)

const (
	smallPart = 100
	smallCopy = 700
)

// onFakeS3 gives a folder on a fake, and a store with small parts that reaches nothing else.
func onFakeS3(t *testing.T, quirks storagetest.Quirks) (*storagetest.FakeS3, storagetest.Fixture) {
	server := storagetest.NewFakeS3(t, quirks)
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	for _, entry := range server.Env {
		name, value, _ := strings.Cut(entry, "=")
		t.Setenv(name, value)
	}
	return server, storagetest.Fixture{Context: t.Context(), Store: s3.NewSmall(smallPart, smallCopy, time.Minute), Folder: "s3://" + server.Bucket + "/top"}
}

func onEachService(t *testing.T, test func(*testing.T, *storagetest.FakeS3, storagetest.Fixture)) {
	for name, quirks := range storagetest.Services {
		t.Run(name, func(t *testing.T) {
			server, fixture := onFakeS3(t, quirks)
			test(t, server, fixture)
		})
	}
}

func TestEveryServiceIsAStore(t *testing.T) {
	for name, quirks := range storagetest.Services {
		t.Run(name, func(t *testing.T) {
			storagetest.Run(t, func(t *testing.T) storagetest.Fixture {
				_, fixture := onFakeS3(t, quirks)
				return fixture
			})
		})
	}
}

// stageAndPublish writes a file in both ways that a job does: straight to its final name, and as a
// staged file that is then copied.
func stageAndPublish(t *testing.T, server *storagetest.FakeS3, fixture storagetest.Fixture, content string) {
	t.Helper()
	objects := fixture.Store.(storage.ObjectStore)
	w, err := objects.Stage(t.Context(), fixture.At("staging/direct"), fixture.At("out/direct"))
	storagetest.Must(t, err)
	_, err = io.WriteString(w, content)
	storagetest.Must(t, errors.Join(err, w.Close()))
	fixture.Put(t, "staging/copied", content)
	for _, name := range []string{"direct", "copied"} {
		publish, err := objects.Prepare(t.Context(), fixture.At("staging/"+name), fixture.At("out/"+name), int64(len(content)))
		storagetest.Must(t, err)
		storagetest.Must(t, publish(t.Context()))
		fixture.WantContent(t, "out/"+name, content)
	}
	storagetest.Must(t, errors.Join(objects.RemoveAll(t.Context(), fixture.At("staging")), objects.RemoveAll(t.Context(), fixture.At("out"))))
	if left, pending := server.Contents(); len(left)+pending > 0 {
		t.Errorf("%d objects and %d uploads are left", len(left), pending)
	}
}

// The sizes lie around the first part, the point where parts grow, and the largest whole copy.
func TestFilesOfEverySizeArePublishedOnEveryService(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	onEachService(t, func(t *testing.T, server *storagetest.FakeS3, fixture storagetest.Fixture) {
		for _, size := range []int{0, smallPart, smallPart + 1, 3*smallPart + 1, 4*smallPart + 1, smallCopy + 1, 2222} {
			stageAndPublish(t, server, fixture, storagetest.Noise(size))
		}
	})
}

func TestACopyThatTheServerRefusesFailsBeforePublishing(t *testing.T) {
	server, fixture := onFakeS3(t, storagetest.Quirks{})
	fixture.Put(t, "staged", storagetest.Noise(smallCopy+1))
	server.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		isCopy := r.Header.Get("X-Amz-Copy-Source") != ""
		if isCopy {
			storagetest.RefuseS3(w, http.StatusBadRequest, "EntityTooLarge")
		}
		return isCopy
	})
	_, err := fixture.Store.(storage.ObjectStore).Prepare(t.Context(), fixture.At("staged"), fixture.At("final"), smallCopy+1)
	storagetest.WantError(t, err, "EntityTooLarge")
}

func TestPartsGrowWhereTheServerTakesThat(t *testing.T) {
	server, fixture := onFakeS3(t, storagetest.Quirks{})
	var largest atomic.Int64
	server.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.URL.Query().Has("partNumber") {
			largest.Store(max(largest.Load(), r.ContentLength))
		}
		return false
	})
	fixture.Put(t, "file", storagetest.Noise(12*smallPart+1))
	if largest.Load() != 3*smallPart {
		t.Errorf("the largest part had %d bytes", largest.Load())
	}
}

func TestChecksumsAreSentOnRequest(t *testing.T) {
	server, fixture := onFakeS3(t, storagetest.Quirks{ObjectLock: true})
	t.Setenv("AWS_REQUEST_CHECKSUM_CALCULATION", "when_supported")
	server.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodPut && r.ContentLength > 0 && r.Header.Get("X-Amz-Checksum-Crc32") == "" {
			t.Errorf("%s has no CRC", r.URL)
		}
		return false
	})
	stageAndPublish(t, server, fixture, storagetest.Noise(2222))
}

func TestALeaseIsRenewedAgainAndAgainOnEveryService(t *testing.T) {
	onEachService(t, func(t *testing.T, _ *storagetest.FakeS3, fixture storagetest.Fixture) {
		fixture.Put(t, "lock", "")
		first := fixture.Stat(t, "lock")
		for range 3 {
			storagetest.Must(t, fixture.Store.(*s3.Store).Touch(t.Context(), first, time.Now()))
		}
	})
}

func TestGlobsMatchInOrderOnEveryService(t *testing.T) {
	onEachService(t, func(t *testing.T, _ *storagetest.FakeS3, fixture storagetest.Fixture) {
		want := []string{"log-1/a", "log-1/ab", "log-2/a", "log-3/a1", "log-3/a2", "log-3/a3", "log-3/a4", "log-4/a"}
		for _, name := range append([]string{"log-3/b", "other/a", "lo/a"}, want...) {
			fixture.Put(t, name, "text")
		}
		var got []string
		storagetest.Must(t, glob.FindIn(t.Context(), fixture.Store, fixture.Folder, "log-*/a*", glob.Options{}, func(info storage.Info) error {
			got = append(got, storage.Shorten(fixture.Folder, info.Location))
			return nil
		}))
		if !slices.Equal(got, want) {
			t.Errorf("got %q", got)
		}
	})
}

func TestAnObjectWithAContentEncodingIsReadAsStored(t *testing.T) {
	server, fixture := onFakeS3(t, storagetest.Quirks{Google: true})
	var stored bytes.Buffer
	compressor := gzip.NewWriter(&stored)
	_, err := io.WriteString(compressor, strings.Repeat("line\n", 1000))
	storagetest.Must(t, errors.Join(err, compressor.Close()))
	server.Put("top/log", stored.String(), "gzip")
	fixture.WantContent(t, "log", stored.String())
}

// refuseEachOnce answers the first of each distinct request that the filter accepts with an error.
func refuseEachOnce(server *storagetest.FakeS3, status int, code string, filter func(*http.Request) bool) {
	var seen sync.Map
	server.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		if _, again := seen.LoadOrStore(r.Method+r.URL.String()+r.Header.Get("Range"), true); again || !filter(r) {
			return false
		}
		storagetest.RefuseS3(w, status, code)
		return true
	})
}

func TestEveryRequestSurvivesAnExpiredToken(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	server, fixture := onFakeS3(t, storagetest.Quirks{})
	refuseEachOnce(server, http.StatusBadRequest, "ExpiredToken", func(*http.Request) bool { return true })
	stageAndPublish(t, server, fixture, storagetest.Noise(smallCopy+1))
}

func TestEveryConditionalWriteSurvivesAConflict(t *testing.T) {
	server, fixture := onFakeS3(t, storagetest.Quirks{})
	conditional := func(r *http.Request) bool {
		return r.Method != http.MethodGet && r.Header.Get("If-Match")+r.Header.Get("If-None-Match") != ""
	}
	refuseEachOnce(server, http.StatusConflict, "ConditionalRequestConflict", conditional)
	fixture.Put(t, "file", "")
	refuseEachOnce(server, http.StatusConflict, "ConditionalRequestConflict", conditional)
	storagetest.Must(t, fixture.Store.(*s3.Store).Touch(t.Context(), fixture.Stat(t, "file"), time.Now()))
	storagetest.Must(t, fixture.Store.(storage.ObjectStore).RemoveVersion(t.Context(), fixture.Stat(t, "file").File))
	if objects, _ := server.Contents(); len(objects) > 0 {
		t.Errorf("%q are left", objects)
	}
}

func TestRotatedCredentialsAreReadAgain(t *testing.T) {
	for code, status := range map[string]int{"ExpiredToken": http.StatusBadRequest, "InvalidAccessKeyId": http.StatusForbidden} {
		t.Run(code, func(t *testing.T) {
			server, fixture := onFakeS3(t, storagetest.Quirks{})
			file := filepath.Join(t.TempDir(), "credentials")
			t.Setenv("AWS_ACCESS_KEY_ID", "")
			t.Setenv("AWS_SECRET_ACCESS_KEY", "")
			t.Setenv("AWS_SHARED_CREDENTIALS_FILE", file)
			write := func(key string) error {
				return os.WriteFile(file, fmt.Appendf(nil, "[default]\naws_access_key_id=%s\naws_secret_access_key=secret\n", key), 0o600)
			}
			storagetest.Must(t, write("first"))
			fixture.Put(t, "file", "text")
			// The file gets each new key late, when the old one has been refused three times.
			rotateTo := func(key string) {
				var refusals atomic.Int32
				server.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
					if strings.Contains(r.Header.Get("Authorization"), "="+key+"/") {
						return false
					}
					if refusals.Add(1) == 3 && write(key) != nil {
						t.Error("cannot write the credentials")
					}
					storagetest.RefuseS3(w, status, code)
					return true
				})
			}
			rotateTo("second")
			fixture.WantContent(t, "file", "text") // This starts with HEAD, whose answer has no code.
			rotateTo("third")
			fixture.Put(t, "other", "text")
		})
	}
}

func TestCredentialsThatAreNotRenewedFailTheAttemptNotTheJob(t *testing.T) {
	server, fixture := onFakeS3(t, storagetest.Quirks{})
	fixture.Store = s3.NewSmall(smallPart, smallCopy, time.Millisecond)
	fixture.Put(t, "file", "text")
	server.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		storagetest.RefuseS3(w, http.StatusBadRequest, "ExpiredToken")
		return true
	})
	_, err := fixture.Store.Stat(t.Context(), fixture.At("file"))
	if storagetest.WantError(t, err, "(ExpiredToken), and no new ones came"); fault.From(err).Class != fault.Failed {
		t.Errorf("%v is of class %v", err, fault.From(err).Class)
	}
}
