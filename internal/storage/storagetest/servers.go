//go:build storage

package storagetest

import (
	"context"
	"crypto/rand"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"sluice/internal/storage"
)

func init() { factories["s3"], factories["hdfs"] = S3, HDFS }

// S3 is the Factory for the S3 server that test/with-storage starts.
func S3(t *testing.T) Fixture { return onServer(t, "TESTBED_S3") }

// HDFS is the Factory for the HDFS that test/with-storage starts.
func HDFS(t *testing.T) Fixture { return onServer(t, "TESTBED_HDFS") }

func setting(t *testing.T, variable string) string {
	value := os.Getenv(variable)
	if value == "" {
		t.Fatalf("%s is not set; run these tests with make storage-test, or under test/with-storage", variable)
	}
	return value
}

func onServer(t *testing.T, variable string) Fixture {
	fixture := fixtureAt(t, t.Context(), setting(t, variable)+"/"+rand.Text())
	if _, isObjectStore := fixture.Store.(storage.ObjectStore); !isObjectStore {
		Must(t, fixture.Store.Mkdir(fixture.Context, fixture.Folder))
	}
	t.Cleanup(func() { Must(t, fixture.Store.RemoveAll(context.Background(), fixture.Folder)) })
	return fixture
}

// ControlHDFS sends a command, such as "stop/dn1", to the testbed's HDFS and waits for its effect.
func ControlHDFS(t *testing.T, command string) { postToHDFS(t, command, "") }

// FlushHDFS makes Hadoop's own client append text to a file and flush it. The first call creates the file,
// which stays open until CloseHDFS.
func FlushHDFS(t *testing.T, location, text string) {
	postToHDFS(t, "flush"+strings.TrimPrefix(location, setting(t, "TESTBED_HDFS")), text)
}

// CloseHDFS closes a file that FlushHDFS wrote.
func CloseHDFS(t *testing.T, location string) {
	ControlHDFS(t, "close"+strings.TrimPrefix(location, setting(t, "TESTBED_HDFS")))
}

func postToHDFS(t *testing.T, command, body string) {
	response, err := http.Post(setting(t, "TESTBED_HDFS_CONTROL")+"/"+command, "", strings.NewReader(body))
	Must(t, err)
	Must(t, response.Body.Close())
	if response.StatusCode != http.StatusOK {
		t.Fatalf("%s: %s", command, response.Status)
	}
}

// ProxyS3 returns the URL of a proxy for the test S3 server. intercept handles each request, and may pass it
// on to server.
func ProxyS3(t *testing.T, intercept func(w http.ResponseWriter, r *http.Request, server http.Handler)) string {
	endpoint, err := url.Parse(setting(t, "AWS_ENDPOINT_URL"))
	Must(t, err)
	server := &httputil.ReverseProxy{ErrorLog: log.New(io.Discard, "", 0), Rewrite: func(r *httputil.ProxyRequest) {
		r.Out.URL.Scheme, r.Out.URL.Host = endpoint.Scheme, endpoint.Host // The Host header is signed, so it is kept.
	}}
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { intercept(w, r, server) }))
	t.Cleanup(proxy.Close)
	return proxy.URL
}

// PendingUploads counts the unfinished multipart uploads below a fixture on S3.
func PendingUploads(t *testing.T, fixture Fixture) int {
	settings, err := config.LoadDefaultConfig(t.Context())
	Must(t, err)
	bucket, prefix, _ := strings.Cut(strings.TrimPrefix(fixture.Folder, "s3://"), "/")
	client := s3.NewFromConfig(settings, func(o *s3.Options) { o.UsePathStyle = true })
	listed, err := client.ListMultipartUploads(t.Context(), &s3.ListMultipartUploadsInput{Bucket: &bucket, Prefix: &prefix})
	Must(t, err)
	return len(listed.Uploads)
}
