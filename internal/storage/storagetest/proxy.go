//go:build storage

package storagetest

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"
)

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

// BreakAfter returns a writer that drops the connection after the given number of body bytes.
func BreakAfter(w http.ResponseWriter, bytes int) http.ResponseWriter { return &breaking{w, bytes} }

type breaking struct {
	http.ResponseWriter
	left int
}

func (b *breaking) Write(p []byte) (int, error) {
	n, err := b.ResponseWriter.Write(p[:min(len(p), b.left)])
	if b.left -= n; n < len(p) {
		_ = http.NewResponseController(b.ResponseWriter).Flush()
		panic(http.ErrAbortHandler)
	}
	return n, err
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
