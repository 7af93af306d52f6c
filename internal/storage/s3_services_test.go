package storage_test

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

	"sluice/internal/fault"
	"sluice/internal/storage"
	"sluice/internal/storage/storagetest"
)

const (
	smallPart = 100
	smallCopy = 700
)

// onStandIn gives a folder on a stand-in, and a store with small parts that reaches nothing else.
func onStandIn(t *testing.T, rules storagetest.Rules) (*storagetest.StandIn, storagetest.Place) {
	server := storagetest.NewStandIn(t, rules)
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	for _, entry := range server.Env {
		name, value, _ := strings.Cut(entry, "=")
		t.Setenv(name, value)
	}
	return server, storagetest.Place{Context: t.Context(), Store: storage.NewSmallS3(smallPart, smallCopy, time.Minute), Folder: "s3://" + server.Bucket + "/top"}
}

func onEachService(t *testing.T, test func(*testing.T, *storagetest.StandIn, storagetest.Place)) {
	for name, rules := range storagetest.Services {
		t.Run(name, func(t *testing.T) {
			server, place := onStandIn(t, rules)
			test(t, server, place)
		})
	}
}

func TestEveryServiceIsAStore(t *testing.T) {
	for name, rules := range storagetest.Services {
		t.Run(name, func(t *testing.T) {
			storagetest.Run(t, func(t *testing.T) storagetest.Place {
				_, place := onStandIn(t, rules)
				return place
			})
		})
	}
}

// stageAndPublish writes a file in both ways that a job does: straight to its final name, and as a
// staged file that is then copied.
func stageAndPublish(t *testing.T, server *storagetest.StandIn, place storagetest.Place, content string) {
	t.Helper()
	flat := place.Store.(storage.Flat)
	w, err := flat.Stage(t.Context(), place.At("staging/direct"), place.At("out/direct"))
	must(t, err)
	_, err = io.WriteString(w, content)
	must(t, errors.Join(err, w.Close()))
	place.Put(t, "staging/copied", content)
	for _, name := range []string{"direct", "copied"} {
		publish, err := flat.Prepare(t.Context(), place.At("staging/"+name), place.At("out/"+name), int64(len(content)))
		must(t, err)
		must(t, publish(t.Context()))
		wantContent(t, place, "out/"+name, content)
	}
	must(t, errors.Join(flat.RemoveAll(t.Context(), place.At("staging")), flat.RemoveAll(t.Context(), place.At("out"))))
	if objects, pending := server.Contents(); len(objects)+pending > 0 {
		t.Errorf("%d objects and %d uploads are left", len(objects), pending)
	}
}

// The sizes lie around the first part, the point where parts grow, and the largest whole copy.
func TestFilesOfEverySizeArePublishedOnEveryService(t *testing.T) {
	onEachService(t, func(t *testing.T, server *storagetest.StandIn, place storagetest.Place) {
		for _, size := range []int{0, smallPart, smallPart + 1, 3*smallPart + 1, 4*smallPart + 1, smallCopy + 1, 2222} {
			stageAndPublish(t, server, place, noise(size))
		}
	})
}

func TestACopyThatTheServerRefusesFailsBeforePublishing(t *testing.T) {
	server, place := onStandIn(t, storagetest.Rules{})
	place.Put(t, "staged", noise(smallCopy+1))
	server.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		isCopy := r.Header.Get("X-Amz-Copy-Source") != ""
		if isCopy {
			storagetest.RefuseS3(w, http.StatusBadRequest, "EntityTooLarge")
		}
		return isCopy
	})
	_, err := place.Store.(storage.Flat).Prepare(t.Context(), place.At("staged"), place.At("final"), smallCopy+1)
	wantWords(t, err, "EntityTooLarge")
}

func TestPartsGrowWhereTheServerTakesThat(t *testing.T) {
	server, place := onStandIn(t, storagetest.Rules{})
	var largest atomic.Int64
	server.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.URL.Query().Has("partNumber") {
			largest.Store(max(largest.Load(), r.ContentLength))
		}
		return false
	})
	place.Put(t, "file", noise(12*smallPart+1))
	if largest.Load() != 3*smallPart {
		t.Errorf("the largest part had %d bytes", largest.Load())
	}
}

func TestChecksumsAreSentOnRequest(t *testing.T) {
	server, place := onStandIn(t, storagetest.Rules{ObjectLock: true})
	t.Setenv("AWS_REQUEST_CHECKSUM_CALCULATION", "when_supported")
	server.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodPut && r.ContentLength > 0 && r.Header.Get("X-Amz-Checksum-Crc32") == "" {
			t.Errorf("%s has no CRC", r.URL)
		}
		return false
	})
	stageAndPublish(t, server, place, noise(2222))
}

func TestALeaseIsRenewedAgainAndAgainOnEveryService(t *testing.T) {
	onEachService(t, func(t *testing.T, _ *storagetest.StandIn, place storagetest.Place) {
		place.Put(t, "lock", "")
		first := stat(t, place, "lock")
		for range 3 {
			_, err := storage.Touch(t.Context(), place.Store, first)
			must(t, err)
		}
	})
}

func TestGlobsMatchInOrderOnEveryService(t *testing.T) {
	onEachService(t, func(t *testing.T, _ *storagetest.StandIn, place storagetest.Place) {
		want := []string{"log-1/a", "log-1/ab", "log-2/a", "log-3/a1", "log-3/a2", "log-3/a3", "log-3/a4", "log-4/a"}
		for _, name := range append([]string{"log-3/b", "other/a", "lo/a"}, want...) {
			place.Put(t, name, "text")
		}
		var got []string
		must(t, storage.GlobOn(t.Context(), place.Store, place.Folder, "log-*/a*", func(info storage.Info) error {
			got = append(got, storage.Shorten(place.Folder, info.Location))
			return nil
		}))
		if !slices.Equal(got, want) {
			t.Errorf("got %q", got)
		}
	})
}

func TestAnObjectWithAContentEncodingIsReadAsStored(t *testing.T) {
	server, place := onStandIn(t, storagetest.Rules{Google: true})
	var stored bytes.Buffer
	compressor := gzip.NewWriter(&stored)
	_, err := io.WriteString(compressor, strings.Repeat("line\n", 1000))
	must(t, errors.Join(err, compressor.Close()))
	server.Put("top/log", stored.String(), "gzip")
	wantContent(t, place, "log", stored.String())
}

// refuseEachOnce answers the first of each distinct request that the filter accepts with an error.
func refuseEachOnce(server *storagetest.StandIn, status int, code string, filter func(*http.Request) bool) {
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
	server, place := onStandIn(t, storagetest.Rules{})
	refuseEachOnce(server, http.StatusBadRequest, "ExpiredToken", func(*http.Request) bool { return true })
	stageAndPublish(t, server, place, noise(smallCopy+1))
}

func TestEveryConditionalWriteSurvivesAConflict(t *testing.T) {
	server, place := onStandIn(t, storagetest.Rules{})
	conditional := func(r *http.Request) bool {
		return r.Method != http.MethodGet && r.Header.Get("If-Match")+r.Header.Get("If-None-Match") != ""
	}
	refuseEachOnce(server, http.StatusConflict, "ConditionalRequestConflict", conditional)
	place.Put(t, "file", "")
	refuseEachOnce(server, http.StatusConflict, "ConditionalRequestConflict", conditional)
	_, err := storage.Touch(t.Context(), place.Store, stat(t, place, "file"))
	must(t, err)
	must(t, place.Store.(storage.Flat).RemoveVersion(t.Context(), stat(t, place, "file").File))
	if objects, _ := server.Contents(); len(objects) > 0 {
		t.Errorf("%q are left", objects)
	}
}

func TestRotatedCredentialsAreReadAgain(t *testing.T) {
	for code, status := range map[string]int{"ExpiredToken": http.StatusBadRequest, "InvalidAccessKeyId": http.StatusForbidden} {
		t.Run(code, func(t *testing.T) {
			server, place := onStandIn(t, storagetest.Rules{})
			file := filepath.Join(t.TempDir(), "credentials")
			t.Setenv("AWS_ACCESS_KEY_ID", "")
			t.Setenv("AWS_SECRET_ACCESS_KEY", "")
			t.Setenv("AWS_SHARED_CREDENTIALS_FILE", file)
			write := func(key string) error {
				return os.WriteFile(file, fmt.Appendf(nil, "[default]\naws_access_key_id=%s\naws_secret_access_key=secret\n", key), 0o600)
			}
			must(t, write("first"))
			place.Put(t, "file", "text")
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
			wantContent(t, place, "file", "text") // This starts with HEAD, whose answer has no code.
			rotateTo("third")
			place.Put(t, "other", "text")
		})
	}
}

func TestCredentialsThatAreNotRenewedFailTheAttemptNotTheJob(t *testing.T) {
	server, place := onStandIn(t, storagetest.Rules{})
	place.Store = storage.NewSmallS3(smallPart, smallCopy, time.Millisecond)
	place.Put(t, "file", "text")
	server.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		storagetest.RefuseS3(w, http.StatusBadRequest, "ExpiredToken")
		return true
	})
	_, err := place.Store.Stat(t.Context(), place.At("file"))
	if wantWords(t, err, "(ExpiredToken), and no new ones came"); fault.From(err).Class != fault.Failed {
		t.Errorf("%v is of class %v", err, fault.From(err).Class)
	}
}
