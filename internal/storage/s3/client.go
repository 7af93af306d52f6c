package s3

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

	"github.com/cenkalti/backoff/v5"

	"sluice/internal/storage"
	"sluice/internal/storage/remote"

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

// Store implements storage.ObjectStore.
type Store struct {
	mu     sync.Mutex
	client *s3.Client
	// regions maps a bucket to its region, if that is not the configured one.
	regions sync.Map
	// checksumsWanted is set if the user's AWS settings ask for checksums on every upload.
	checksumsWanted atomic.Bool
	auth            authHistory
	limits          limits
}

// limits holds sizes and times that tests can make smaller.
type limits struct {
	// partBytes is the initial part size of a multipart upload. The size grows by partBytes after every partsPerSize
	// parts, if the server accepts unequal parts; see writer.partBytes.
	partBytes, partsPerSize int
	// copyBytes is the most that one request copies. S3 allows 5 GiB per request, and 10,000 parts.
	copyBytes int64
	// renewalWait is how long to wait for new credentials after the current ones stop working.
	renewalWait time.Duration
}

// New returns a store that reads its configuration at first use.
func New() *Store {
	return &Store{limits: limits{partBytes: 8 << 20, partsPerSize: 500, copyBytes: 1 << 30, renewalWait: time.Minute}}
}

// An object is a bucket and a key. The key is "" for the bucket itself.
type object struct{ bucket, key *string }

func objectAt(location string) object {
	return object{new(storage.Host(location)), new(strings.TrimPrefix(storage.Path(location), "/"))}
}

// connect returns the client. It loads the configuration at first use, so that a job without s3:// pays nothing. A
// caller whose credentials were refused passes the client that it used, and connect then reloads the configuration,
// unless another call already has.
func (s *Store) connect(ctx context.Context, refused *s3.Client) (*s3.Client, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.client == nil {
		return s.load(ctx)
	}
	if s.client == refused {
		_, _ = s.load(ctx) // The credentials file may be half written. If so, the old client is tried again.
	}
	return s.client, nil
}

// load makes a client from the environment and the AWS files as they are now. The caller holds mu.
func (s *Store) load(ctx context.Context) (*s3.Client, error) {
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
	s.client = s3.NewFromConfig(settings, configureClient)
	return s.client, nil
}

func configureClient(o *s3.Options) {
	o.UsePathStyle = o.BaseEndpoint != nil && !strings.Contains(*o.BaseEndpoint, ".amazonaws.com")
	o.APIOptions = append(o.APIOptions, acceptEncoding("identity"))
	if client, ok := o.HTTPClient.(*awshttp.BuildableClient); ok {
		o.HTTPClient = client.WithTransportOptions(func(t *http.Transport) { t.DialContext, t.MaxIdleConnsPerHost = remote.Dial, 2*maxConcurrent })
	}
	o.Retryer = retry.NewStandard(func(r *retry.StandardOptions) {
		r.MaxAttempts, r.RateLimiter = 12, ratelimit.None
		r.Retryables = append(r.Retryables, retry.RetryableHTTPStatusCode{Codes: map[int]struct{}{http.StatusTooManyRequests: {}}},
			// These come with status 409, when another request is changing the same key.
			retry.RetryableErrorCode{Codes: map[string]struct{}{"ConditionalRequestConflict": {}, "OperationAborted": {}}})
		r.Backoff = retry.BackoffDelayerFunc(func(try int, err error) (time.Duration, error) {
			if remote.NeverConnected(err) && try > remote.MaxRetries { // Give up early: if no connection succeeds, the endpoint is more likely wrong than busy.
				return 0, err
			}
			waits := remote.NewBackOff()
			for range try - 1 {
				waits.NextBackOff()
			}
			return waits.NextBackOff(), nil
		})
	})
}

// acceptEncoding sets Accept-Encoding after the request is signed. The SDK would sign the header, and Google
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
		_, _ = stack.Finalize.Remove(id) // Remove fails only if the step is absent.
		return stack.Finalize.Add(middleware.FinalizeMiddlewareFunc(id, set), middleware.After)
	}
}

// asStored requests the stored bytes of an object that has "Content-Encoding: gzip". Google Cloud Storage
// otherwise decompresses it, sends no length and ignores ranges. It is only a fallback, because a proxy may
// respond to it by compressing other objects.
func asStored(o *s3.Options) { o.APIOptions = append(o.APIOptions, acceptEncoding("gzip")) }

// An sdkMethod is a method of the SDK's client, such as (*s3.Client).GetObject.
type sdkMethod[In, Out any] func(*s3.Client, context.Context, In, ...func(*s3.Options)) (*Out, error)

// call makes a request and translates its error. The SDK retries network and server errors; this function also retries
// refused credentials, after reloading them. The in parameter builds the request's input for each try, so that a body
// starts afresh.
func call[In, Out any](ctx context.Context, s *Store, op, location string, request sdkMethod[In, Out], in func() In, options ...func(*s3.Options)) (*Out, error) {
	var refusedClient *s3.Client
	var refusedSince time.Time
	return backoff.Retry(ctx, func() (*Out, error) {
		client, err := s.connect(ctx, refusedClient)
		if err != nil {
			return nil, backoff.Permanent(fmt.Errorf("%s: %w", location, err))
		}
		out, err := inBucketRegion(s, storage.Host(location), func(region func(*s3.Options)) (*Out, error) {
			return request(client, ctx, in(), append(options, region)...)
		})
		if err == nil || statusOf(err) == http.StatusNotFound {
			s.auth.noteAccepted()
		}
		if err == nil {
			return out, nil
		}
		code := credentialsErrorCode(err)
		if code == "" {
			return nil, backoff.Permanent(cmp.Or(ctx.Err(), translateError(op, location, err)))
		}
		if refusedClient == nil {
			refusedSince = s.auth.noteRefused()
		} else if time.Since(refusedSince) >= s.renewalWaitFor(code) {
			return nil, backoff.Permanent(s.explainRefusal(location, code))
		}
		refusedClient = client
		return nil, err
	}, backoff.WithBackOff(remote.NewBackOff()), backoff.WithMaxElapsedTime(0))
}

// inBucketRegion makes a request, and repeats it once if the response names another region for the bucket.
func inBucketRegion[Out any](s *Store, bucket string, request func(region func(*s3.Options)) (*Out, error)) (*Out, error) {
	var asked string
	inRegion := func(o *s3.Options) {
		if region, ok := s.regions.Load(bucket); ok {
			o.Region, _ = region.(string)
		}
		asked = o.Region
	}
	out, err := request(inRegion)
	if response := responseOf(err); response != nil { //nolint:bodyclose // The SDK has closed the body.
		if region := response.Header.Get("X-Amz-Bucket-Region"); region != "" && region != asked {
			s.regions.Store(bucket, region)
			return request(inRegion)
		}
	}
	return out, err
}

// just wraps a fixed request input as the function that call expects. The input must have no body, since every try
// reuses it.
func just[In any](in In) func() In { return func() In { return in } }

func responseOf(err error) *http.Response {
	if failed, ok := errors.AsType[*awshttp.ResponseError](err); ok && failed.Response != nil {
		return failed.Response.Response
	}
	return nil
}

// statusOf returns the HTTP status of the SDK's error, or zero.
func statusOf(err error) int {
	if response := responseOf(err); response != nil { //nolint:bodyclose // The SDK has closed the body.
		return response.StatusCode
	}
	return 0
}

var (
	// errPrecondition means that a conditional request found another version of the object.
	errPrecondition = errors.New("the object is not the expected version")
	// errBadRequest is status 400.
	errBadRequest = errors.New("the server does not take that request")
)

func translateError(op, location string, err error) error {
	api, answered := errors.AsType[smithy.APIError](err)
	response := responseOf(err) //nolint:bodyclose // The SDK has closed the body.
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
		return fault.New(fault.Refused, "%s: the bucket %s does not exist", location, storage.Host(location))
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
	return &fs.PathError{Op: op, Path: location, Err: storage.WithMessage(kind, message)}
}

// ifSupported makes a conditional request, and repeats it without the condition if the server does not support
// conditions.
func ifSupported(condition string, request func(condition *string) error) error {
	if err := request(&condition); !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return request(nil)
}
