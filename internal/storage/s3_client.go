package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"sluice/internal/fault"
)

// s3Store is Amazon S3, or a server that speaks its protocol, as s3://BUCKET/key.
type s3Store struct {
	mu     sync.Mutex
	client *s3.Client
	// regions holds those of the buckets that are not in the configured one.
	regions sync.Map
	// checksumsWanted is set if the user's AWS settings ask for checksums on every upload.
	checksumsWanted atomic.Bool
	logins          loginHistory
	limits          s3Limits
}

// s3Limits are sizes and times, which tests make smaller.
type s3Limits struct {
	// partBytes is the size of an upload's first partsPerSize parts; see s3Writer.partBytes.
	partBytes, partsPerSize int
	// copyBytes is the most that one request copies. S3 allows 5 GiB, and 10,000 parts.
	copyBytes int64
	// renewalWait is how long credentials that have stopped working may take to be replaced.
	renewalWait time.Duration
}

func newS3Store() *s3Store {
	return &s3Store{limits: s3Limits{partBytes: 8 << 20, partsPerSize: 500, copyBytes: 1 << 30, renewalWait: time.Minute}}
}

var theS3 = newS3Store()

// An object is a location as S3 names it. The key is "" for the bucket itself.
type object struct{ bucket, key *string }

func objectAt(location string) object {
	_, path := splitRoot(location)
	return object{new(hostOf(location)), new(strings.TrimPrefix(path, "/"))}
}

// connect reads the environment at first use, so that a job with no s3:// pays nothing.
func (s *s3Store) connect(ctx context.Context) (*s3.Client, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.client != nil {
		return s.client, nil
	}
	return s.load(ctx)
}

// load makes a client from the environment and the AWS files as they are now. The caller holds mu.
func (s *s3Store) load(ctx context.Context) (*s3.Client, error) {
	settings, err := config.LoadDefaultConfig(ctx, config.WithDefaultRegion("us-east-1"), config.WithLogger(logging.Nop{}))
	if err != nil {
		return nil, fault.New(fault.Refused, "the AWS configuration cannot be used: %w", err)
	}
	if unsigned, _ := strconv.ParseBool(os.Getenv("AWS_NO_SIGN_REQUEST")); unsigned {
		settings.Credentials = aws.AnonymousCredentials{}
	} else if _, err := settings.Credentials.Retrieve(ctx); err != nil {
		missing := fault.New(fault.Refused, "no AWS credentials were found (%w)", err)
		missing.Next = "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE; for a public bucket, AWS_NO_SIGN_REQUEST=true"
		return nil, cmp.Or(ctx.Err(), error(missing))
	}
	s.checksumsWanted.Store(limitChecksums(&settings))
	s.client = s3.NewFromConfig(settings, tuneS3)
	return s.client, nil
}

func tuneS3(o *s3.Options) {
	o.UsePathStyle = o.BaseEndpoint != nil && !strings.Contains(*o.BaseEndpoint, ".amazonaws.com")
	o.APIOptions = append(o.APIOptions, acceptEncoding("identity"))
	if client, ok := o.HTTPClient.(*awshttp.BuildableClient); ok {
		o.HTTPClient = client.WithTransportOptions(func(t *http.Transport) { t.DialContext, t.MaxIdleConnsPerHost = dial, 2*callsAtOnce })
	}
	o.Retryer = retry.NewStandard(func(r *retry.StandardOptions) {
		r.MaxAttempts, r.RateLimiter = 12, ratelimit.None
		r.Retryables = append(r.Retryables, retry.RetryableHTTPStatusCode{Codes: map[int]struct{}{http.StatusTooManyRequests: {}}},
			// These come with status 409, when another request was changing the same key.
			retry.RetryableErrorCode{Codes: map[string]struct{}{"ConditionalRequestConflict": {}, "OperationAborted": {}}})
		r.Backoff = retry.BackoffDelayerFunc(func(try int, err error) (time.Duration, error) {
			if neverConnected(err) && try > maxBreaks { // A wrong endpoint is likelier than a busy one.
				return 0, err
			}
			return backOffTime(try), nil
		})
	})
}

// acceptEncoding sets that header after the request is signed. The SDK would sign it, and Google
// Cloud Storage rewrites it before checking the signature.
func acceptEncoding(encoding string) func(*middleware.Stack) error {
	const id = "DisableAcceptEncodingGzip" // The SDK's own step, which this one replaces.
	set := func(ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler) (middleware.FinalizeOutput, middleware.Metadata, error) {
		if request, ok := in.Request.(*smithyhttp.Request); ok {
			request.Header.Set("Accept-Encoding", encoding)
		}
		return next.HandleFinalize(ctx, in)
	}
	return func(stack *middleware.Stack) error {
		_, _ = stack.Finalize.Remove(id) // It fails only if there is none.
		return stack.Finalize.Add(middleware.FinalizeMiddlewareFunc(id, set), middleware.After)
	}
}

// asStored asks for an object with "Content-Encoding: gzip" as it is stored. Google Cloud Storage
// otherwise decompresses it, gives no length and ignores ranges. It is not the first thing to ask,
// since a proxy may take it as leave to compress.
func asStored(o *s3.Options) { o.APIOptions = append(o.APIOptions, acceptEncoding("gzip")) }

func neverConnected(err error) bool {
	netErr, ok := errors.AsType[*net.OpError](err)
	return ok && netErr.Op == "dial"
}

// An s3Request is a method of the SDK's client.
type s3Request[In, Out any] func(*s3.Client, context.Context, In, ...func(*s3.Options)) (*Out, error)

// callS3 makes a request, again with fresh credentials if it must, and words its failure.
func callS3[In, Out any](ctx context.Context, s *s3Store, op, location string, request s3Request[In, Out], in func() In, options ...func(*s3.Options)) (*Out, error) {
	var firstRefusal time.Time
	for try := 1; ; try++ {
		client, err := s.connect(ctx)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", location, err)
		}
		out, err := inBucketRegion(s, hostOf(location), func(region func(*s3.Options)) (*Out, error) {
			return request(client, ctx, in(), append(options, region)...)
		})
		if err == nil || statusOfS3(err) == http.StatusNotFound {
			s.logins.noteAccepted()
		}
		if err == nil {
			return out, nil
		}
		code := credentialsRefusal(err)
		if code == "" {
			return nil, cmp.Or(ctx.Err(), explainS3(op, location, err))
		}
		if try == 1 {
			firstRefusal = s.logins.noteRefused()
		} else if time.Since(firstRefusal) >= s.patienceFor(code) {
			return nil, s.explainRefusal(location, code)
		} else if err := backOff(ctx, try); err != nil {
			return nil, err
		}
		s.reload(ctx, client)
	}
}

// inBucketRegion makes a request, and again if the answer names another region for the bucket.
func inBucketRegion[Out any](s *s3Store, bucket string, request func(region func(*s3.Options)) (*Out, error)) (*Out, error) {
	var asked string
	inRegion := func(o *s3.Options) {
		if region, ok := s.regions.Load(bucket); ok {
			o.Region, _ = region.(string)
		}
		asked = o.Region
	}
	out, err := request(inRegion)
	if response := responseOf(err); response != nil { //nolint:bodyclose // The SDK has closed it.
		if region := response.Header.Get("X-Amz-Bucket-Region"); region != "" && region != asked {
			s.regions.Store(bucket, region)
			return request(inRegion)
		}
	}
	return out, err
}

// just is the input of a request that has no body to rewind.
func just[In any](in In) func() In { return func() In { return in } }

func responseOf(err error) *http.Response {
	if failed, ok := errors.AsType[*awshttp.ResponseError](err); ok && failed.Response != nil {
		return failed.Response.Response
	}
	return nil
}

// statusOfS3 gives the HTTP status of the SDK's error, or zero.
func statusOfS3(err error) int {
	if response := responseOf(err); response != nil { //nolint:bodyclose // The SDK has closed it.
		return response.StatusCode
	}
	return 0
}

var (
	// errPrecondition is the answer to a conditional request on another version.
	errPrecondition = errors.New("the object is not the expected version")
	// errBadRequest is status 400.
	errBadRequest = errors.New("the server does not take that request")
)

func explainS3(op, location string, err error) error {
	api, answered := errors.AsType[smithy.APIError](err)
	response := responseOf(err) //nolint:bodyclose // The SDK has closed it.
	if !answered || response == nil {
		if netErr, ok := errors.AsType[*net.OpError](err); ok {
			err = netErr
		}
		unreachable := fault.New(fault.Failed, "%s: cannot reach the S3 server: %w", location, err)
		unreachable.Next = "check the network, AWS_ENDPOINT_URL and AWS_REGION"
		return unreachable
	}
	var kind error
	switch code := api.ErrorCode(); {
	case code == "NoSuchBucket", code == "InvalidBucketName":
		return fault.New(fault.Refused, "%s: the bucket %s does not exist", location, hostOf(location))
	case response.StatusCode == http.StatusNotFound:
		return &fs.PathError{Op: op, Path: location, Err: fs.ErrNotExist}
	case response.StatusCode == http.StatusForbidden:
		kind = fs.ErrPermission
	case response.StatusCode == http.StatusPreconditionFailed, response.StatusCode == http.StatusRequestedRangeNotSatisfiable:
		kind = errPrecondition
	case response.StatusCode == http.StatusNotImplemented, code == "NotImplemented":
		kind = errors.ErrUnsupported
	case response.StatusCode == http.StatusBadRequest:
		kind = errBadRequest
	}
	message := fmt.Sprintf("%s (%s)", cmp.Or(api.ErrorMessage(), response.Status), api.ErrorCode())
	return &fs.PathError{Op: op, Path: location, Err: kindedError{message, kind}}
}

// ifSupported makes a conditional request, and a plain one where the server knows no conditions.
func ifSupported(condition string, request func(condition *string) error) error {
	if err := request(&condition); !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return request(nil)
}
