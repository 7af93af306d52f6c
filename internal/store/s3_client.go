package store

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
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"

	"sluice/internal/fault"
)

// s3Store is Amazon S3, or a server that speaks its protocol, as s3://BUCKET/key.
type s3Store struct {
	mu     sync.Mutex
	client *s3.Client
	// regions holds those of the buckets that are not in the configured one.
	regions sync.Map
}

var theS3 = &s3Store{}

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
	s.client = s3.NewFromConfig(settings, tuneS3)
	return s.client, nil
}

func tuneS3(o *s3.Options) {
	o.UsePathStyle = o.BaseEndpoint != nil && !strings.Contains(*o.BaseEndpoint, ".amazonaws.com")
	// Many servers other than Amazon's refuse the newer checksums.
	o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
	o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
	if client, ok := o.HTTPClient.(*awshttp.BuildableClient); ok {
		o.HTTPClient = client.WithTransportOptions(func(t *http.Transport) { t.DialContext, t.MaxIdleConnsPerHost = dial, 2*callsAtOnce })
	}
	o.Retryer = retry.NewStandard(func(r *retry.StandardOptions) {
		r.MaxAttempts, r.RateLimiter = 12, ratelimit.None
		r.Retryables = append(r.Retryables, retry.RetryableHTTPStatusCode{Codes: map[int]struct{}{http.StatusTooManyRequests: {}}})
		r.Backoff = retry.BackoffDelayerFunc(func(try int, err error) (time.Duration, error) {
			if neverConnected(err) && try > maxBreaks { // A wrong endpoint is likelier than a busy one.
				return 0, err
			}
			return backOffTime(try), nil
		})
	})
}

func neverConnected(err error) bool {
	netErr, ok := errors.AsType[*net.OpError](err)
	return ok && netErr.Op == "dial"
}

// callS3 makes a request in the bucket's region, and words its failure.
func callS3[In, Out any](ctx context.Context, s *s3Store, op, location string,
	request func(*s3.Client, context.Context, In, ...func(*s3.Options)) (*Out, error), in func() In,
) (*Out, error) {
	client, err := s.connect(ctx)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", location, err)
	}
	bucket := hostOf(location)
	var asked string
	inRegion := func(o *s3.Options) {
		if region, ok := s.regions.Load(bucket); ok {
			o.Region, _ = region.(string)
		}
		asked = o.Region
	}
	out, err := request(client, ctx, in(), inRegion)
	if response := responseOf(err); response != nil { //nolint:bodyclose // The SDK has closed it.
		if region := response.Header.Get("X-Amz-Bucket-Region"); region != "" && region != asked {
			s.regions.Store(bucket, region)
			out, err = request(client, ctx, in(), inRegion)
		}
	}
	if err != nil {
		return nil, cmp.Or(ctx.Err(), explainS3(op, location, err))
	}
	return out, nil
}

// just is the input of a request that has no body to rewind.
func just[In any](in In) func() In { return func() In { return in } }

func responseOf(err error) *http.Response {
	if failed, ok := errors.AsType[*awshttp.ResponseError](err); ok && failed.Response != nil {
		return failed.Response.Response
	}
	return nil
}

// errPrecondition is the answer to a conditional request on another version.
var errPrecondition = errors.New("the object is not the expected version")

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
	case code == "InvalidAccessKeyId", code == "SignatureDoesNotMatch", code == "InvalidToken", code == "ExpiredToken":
		refused := fault.New(fault.Refused, "%s: the server refused the credentials (%s)", location, code)
		refused.Next = "check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, on every machine of the job"
		return refused
	case response.StatusCode == http.StatusNotFound:
		return &fs.PathError{Op: op, Path: location, Err: fs.ErrNotExist}
	case response.StatusCode == http.StatusForbidden:
		kind = fs.ErrPermission
	case response.StatusCode == http.StatusPreconditionFailed, response.StatusCode == http.StatusRequestedRangeNotSatisfiable:
		kind = errPrecondition
	case response.StatusCode == http.StatusNotImplemented:
		kind = errors.ErrUnsupported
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
