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

// ProxyS3 gives an endpoint in front of the testbed's S3 server, where meddle handles each request.
func ProxyS3(t *testing.T, meddle func(w http.ResponseWriter, r *http.Request, server http.Handler)) string {
	endpoint, err := url.Parse(setting(t, "AWS_ENDPOINT_URL"))
	must(t, err)
	server := &httputil.ReverseProxy{ErrorLog: log.New(io.Discard, "", 0), Rewrite: func(r *httputil.ProxyRequest) {
		r.Out.URL.Scheme, r.Out.URL.Host = endpoint.Scheme, endpoint.Host // The Host header is signed, and stays.
	}}
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { meddle(w, r, server) }))
	t.Cleanup(proxy.Close)
	return proxy.URL
}

// BreakAfter gives a writer that drops the connection once it has sent so many bytes of body.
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

// PendingUploads counts the multipart uploads below a place on S3.
func PendingUploads(t *testing.T, place Place) int {
	settings, err := config.LoadDefaultConfig(t.Context())
	must(t, err)
	bucket, prefix, _ := strings.Cut(strings.TrimPrefix(place.Folder, "s3://"), "/")
	client := s3.NewFromConfig(settings, func(o *s3.Options) { o.UsePathStyle = true })
	listed, err := client.ListMultipartUploads(t.Context(), &s3.ListMultipartUploadsInput{Bucket: &bucket, Prefix: &prefix})
	must(t, err)
	return len(listed.Uploads)
}
