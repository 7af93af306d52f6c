//go:build storage

package storage

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"sluice/internal/storage/storagetest"
)

func TestMoreThanAThousandObjectsAndFolderMarkers(t *testing.T) {
	t.Parallel()
	s := newSite(t, storagetest.S3)
	var puts errgroup.Group
	puts.SetLimit(16)
	puts.Go(func() error { return s.place.Store.Mkdir(t.Context(), s.place.At("in/marked")) })
	for i, line := range strings.SplitAfter(numbered(1050), "\n") { // The last is empty.
		puts.Go(func() error { s.place.Put(t, fmt.Sprintf("in/%04d é+%%", i), line); return nil })
	}
	if err := puts.Wait(); err != nil {
		t.Fatal(err)
	}
	s.job("input = \"@/in\"\noutput = \"@/out\"")
	s.want(fmt.Sprint(s.run().Counters["input.files"]), "1051")
	s.wantOutput("out", numbered(1050))
}

func TestWrongCredentialsAndMissingBuckets(t *testing.T) {
	t.Parallel()
	s := newSite(t, storagetest.S3)
	s.place.Put(t, "in", "line\n")
	for _, job := range []string{"input = \"s3://mistyped/in\"\noutput = \"out\"", "input = \"@/in\"\noutput = \"s3://mistyped/out\""} {
		s.job(job)
		s.fails(2, "the bucket mistyped does not exist")
	}
	s.Env = append(s.Env, "AWS_SECRET_ACCESS_KEY=wrong")
	s.fails(2, "refused the credentials", "AWS_SECRET_ACCESS_KEY")
}

func TestAJobThroughThrottlingAndBrokenReads(t *testing.T) {
	t.Parallel()
	s, text := newSite(t, storagetest.S3), numbered(300_000)
	s.place.Put(t, "in", text)
	var requests, breaks atomic.Int32
	s.Env = append(s.Env, "AWS_ENDPOINT_URL="+storagetest.ProxyS3(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if requests.Add(1)%4 == 0 {
			storagetest.RefuseS3(w, http.StatusServiceUnavailable, "SlowDown")
			return
		}
		if r.Header.Get("Range") != "" {
			w = storagetest.BreakAfter(w, 1<<20)
			breaks.Add(1)
		}
		server.ServeHTTP(w, r)
	}))
	s.job("input = \"@/in\"\noutput = \"@/out\"\nsplit_size = \"10MiB\"\nattempts = 1")
	s.run()
	if s.wantOutput("out", text); int(breaks.Load()) < len(text)>>20 {
		t.Errorf("only %d reads", breaks.Load())
	}
}

func TestUploadsShowOnlyAtCommitAndAbandonedOnesAreAborted(t *testing.T) {
	t.Parallel()
	s, text := newSite(t, storagetest.S3), numbered(300_000)
	s.Write("in", text)
	job := fmt.Sprintf("input = \"in\"\noutput = \"@/out\"\nsplit_size = \"1GiB\"\nattempts = 1\nmapper = 'cat; %s ", s.gate())
	s.job(job + "'")
	killed := s.Client("run", "job.toml").Start()
	s.awaitFile("waiting")
	if killed.Kill(); storagetest.PendingUploads(t, s.place) != 1 || len(s.place.Contents(t, "out")) > 0 {
		t.Fatal("the part was not streamed, or it shows")
	}
	s.Write("go", "")
	s.job(job + "false'")
	s.fails(1)
	s.want(fmt.Sprint(storagetest.PendingUploads(t, s.place), len(s.place.Contents(t, "."))), "0 0")
}

// The proxy holds back the requests that change the output from the nth on, until the run is killed.
func TestARunKilledAtEachRequestOfItsCommit(t *testing.T) {
	t.Parallel()
	s := newSite(t, storagetest.S3)
	s.Write("in", numbered(30))
	const job = "input = \"in\"\noutput = \"@/out\"\nif_exists = \"replace\"\ntotal_order = true\nreducers = "
	var left atomic.Int32
	reached := make(chan struct{}, 1)
	proxy := storagetest.ProxyS3(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		changes := r.Method != http.MethodGet && r.Method != http.MethodHead && strings.Contains(r.URL.Path, "/out/")
		if !changes {
			server.ServeHTTP(w, r)
		} else if n := left.Add(-1); n > 0 {
			server.ServeHTTP(w, r)
		} else {
			if n == 0 {
				reached <- struct{}{}
			}
			<-r.Context().Done()
		}
	})
	// An upload that tests the permission, the old manifest, the new parts, the stale ones and the new manifest.
	const checks, steps = 2, 2 + 1 + 3 + 2*7 + 1
	for step := range int32(steps) {
		s.job(job + "10")
		s.run()
		s.wantOutput("out", numbered(30))
		s.job(job + "3")
		left.Store(step + 1)
		victim := s.Client("run", "job.toml")
		victim.Env = []string{"AWS_ENDPOINT_URL=" + proxy}
		victim.Start()
		s.Await("the step", func() bool { return len(reached) > 0 })
		<-reached
		victim.Kill()
		_, err := s.place.Store.Stat(t.Context(), s.place.At("out/_SUCCESS"))
		if finished := err == nil; finished != (step <= checks) {
			t.Fatalf("before step %d, looking for _SUCCESS gave %v", step+1, err)
		}
	}
	s.run()
	s.wantOutput("out", numbered(30))
}
