package storage

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"sluice/internal/storage/storagetest"
	"sluice/test/testbed"
)

// newStandInSite gives a site whose @ is a bucket that only its processes can reach.
func newStandInSite(t *testing.T, rules storagetest.Quirks) (*site, *storagetest.FakeS3) {
	server := storagetest.NewFakeS3(t, rules)
	s := &site{T: t, Cluster: testbed.New(t), place: storagetest.Fixture{Folder: "s3://" + server.Bucket}}
	s.Env = append(s.Env, server.Env...)
	server.Put("in/log-1", "a\nb\nc\n", "")
	server.Put("in/log-2", "d\ne\nf\n", "")
	return s, server
}

const replacingJob = "input = \"@/in/log-*\"\noutput = \"@/out\"\nif_exists = \"replace\"\ntotal_order = true\nreducers = "

// wantFinished checks that the bucket holds the input, a finished output of so many parts, and no more.
func (s *site) wantFinished(server *storagetest.FakeS3, parts int) {
	s.Helper()
	objects, pending := server.Contents()
	s.want(objects["out/part-00000"]+objects["out/part-00001"]+objects["out/part-00002"], "a\nb\nc\nd\ne\nf\n")
	if objects["out/_SUCCESS"] == "" || len(objects) != 2+parts+1 || pending > 0 {
		s.Errorf("the bucket holds %q and %d uploads", objects, pending)
	}
}

func TestAnOutputIsWrittenAndReplacedOnEveryService(t *testing.T) {
	for name, rules := range storagetest.Services {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, server := newStandInSite(t, rules)
			s.job(replacingJob + "3")
			s.run()
			s.wantFinished(server, 3)
			s.job(replacingJob + "1")
			s.run()
			s.wantFinished(server, 1)
		})
	}
}

func TestACommitThatCannotSucceedKeepsTheOldOutput(t *testing.T) {
	for name, denied := range map[string]func(*http.Request) bool{
		"no writing in the output": func(r *http.Request) bool {
			return (r.Method == http.MethodPut || r.Method == http.MethodPost) && strings.HasPrefix(r.URL.Path, "/bucket/out/")
		},
		"no copying": func(r *http.Request) bool { return r.Header.Get("X-Amz-Copy-Source") != "" },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, server := newStandInSite(t, storagetest.Quirks{})
			s.job(replacingJob + "3")
			s.run()
			server.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
				if denied(r) {
					storagetest.RefuseS3(w, http.StatusForbidden, "AccessDenied")
				}
				return denied(r)
			})
			s.job(replacingJob + "1")
			s.fails(1, "AccessDenied")
			s.wantFinished(server, 3)
		})
	}
}

// The removal of a stale part is held up until a later run has written the same bytes to that name.
func TestALateRemovalSparesANewerOutput(t *testing.T) {
	t.Parallel()
	s, server := newStandInSite(t, storagetest.Quirks{})
	s.job(replacingJob + "2")
	s.run()
	held := make(chan *http.Request, 1)
	server.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method != http.MethodDelete || r.URL.Path != "/bucket/out/part-00001" {
			return false
		}
		held <- r.Clone(context.Background())
		<-r.Context().Done()
		return true
	})
	s.job(replacingJob + "1")
	paused := s.Client("run", "job.toml").Start()
	s.Await("the removal", func() bool { return len(held) > 0 })
	paused.Kill()
	server.Intercept(nil)
	s.job(replacingJob + "2")
	s.run()
	server.ServeHTTP(httptest.NewRecorder(), <-held)
	s.wantFinished(server, 2)
}

func TestHadoopCommandsEncryptAsTheirPropertiesSay(t *testing.T) {
	t.Parallel()
	s, server := newStandInSite(t, storagetest.Quirks{KMS: true})
	// This is a bucket policy that demands one key of every request that makes an object.
	server.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		makesObject := r.Method == http.MethodPut && !r.URL.Query().Has("uploadId") || r.URL.Query().Has("uploads")
		encryption := r.Header.Get("X-Amz-Server-Side-Encryption") + " " + r.Header.Get("X-Amz-Server-Side-Encryption-Aws-Kms-Key-Id")
		if makesObject && encryption != "aws:kms payroll" {
			storagetest.RefuseS3(w, http.StatusForbidden, "AccessDenied")
			return true
		}
		return false
	})
	s.Write("kms.xml", `<configuration>
		<property name="fs.s3a.server-side-encryption-algorithm" value="SSE-KMS"/> <property name="fs.s3a.encryption.key" value="general"/>
		<property name="fs.s3a.bucket.bucket.encryption.key" value="payroll"/></configuration>`)
	job := []string{"-input", "s3a://bucket/in", "-output", "s3a://bucket/out", "-mapper", "cat", "-reducer", "cut -f1"}

	refused := s.Client(append([]string{"streaming", "-D", "fs.s3a.encryption.algorithm=SSE-C"}, job...)...).Start()
	if refused.Wait() == 0 || !strings.Contains(refused.Stderr(), `the encryption "SSE-C"`) {
		t.Errorf("a method that Sluice lacks gave:\n%s", refused.Stderr())
	}
	s.Must(append([]string{"streaming", "-conf", "kms.xml"}, job...)...)
	s.Must("fs", "-conf", "kms.xml", "-cp", "s3a://bucket/out/part-00000", "s3a://bucket/copy")
	objects, _ := server.Contents()
	s.want(objects["copy"], "a\t\nb\t\nc\t\nd\t\ne\t\nf\t\n")
}
