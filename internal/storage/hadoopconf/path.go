package hadoopconf

import (
	"fmt"
	"os"
	"path"
	"regexp"
	"strings"
)

// uri matches scheme:/path and scheme://authority/path. Hadoop takes the path as it is written,
// with no percent escapes.
var uri = regexp.MustCompile(`(?s)^([A-Za-z][A-Za-z0-9+.-]*):(?://([^/]*)(.*)|(/.*))$`)

// Locate finds where a path is. An absolute one gives its location and no base. A relative one
// stays as it is, beside the location that it starts at: the working folder on the local disk, and
// the user's home on any other default file system.
func (c *Config) Locate(written string) (base, rest string, err error) {
	if base, rest, err = c.locate(written); err != nil {
		return "", "", err
	}
	root, _ := Split(Join(base, rest))
	return base, rest, c.checkEndpoint(root)
}

func (c *Config) locate(written string) (base, rest string, err error) {
	defaultRoot := c.DefaultRoot()
	switch root, inner := Split(written); {
	case uri.MatchString(written):
		if strings.HasSuffix(root, "://") && strings.HasPrefix(defaultRoot, root) {
			root = defaultRoot
		}
		return "", root + path.Clean("/"+inner), nil
	case path.IsAbs(written):
		return "", defaultRoot + path.Clean(written), nil
	case defaultRoot != "":
		return defaultRoot + "/user/" + User(), path.Clean(written), nil
	default:
		base, err = os.Getwd()
		return base, path.Clean(written), err
	}
}

// DefaultRoot gives fs.defaultFS as scheme://authority, or nothing for the local disk. It also reads
// the old forms: "local", and a NameNode's host and port.
func (c *Config) DefaultRoot() string {
	name := strings.TrimSpace(c.Get("fs.defaultFS", ""))
	if name != "" && name != "local" && !strings.Contains(name, "/") {
		name = "hdfs://" + name
	}
	root, _ := Split(name)
	return root
}

// checkEndpoint keeps a bucket that Hadoop finds on a private server from being sought at Amazon.
func (c *Config) checkEndpoint(root string) error {
	bucket, isS3 := strings.CutPrefix(root, "s3://")
	endpoint := strings.TrimSpace(c.Get("fs.s3a.bucket."+bucket+".endpoint", c.Get("fs.s3a.endpoint", "")))
	if !isS3 || endpoint == "" || strings.Contains(endpoint, ".amazonaws.com") ||
		os.Getenv("AWS_ENDPOINT_URL") != "" || os.Getenv("AWS_ENDPOINT_URL_S3") != "" {
		return nil
	}
	return fmt.Errorf("fs.s3a.endpoint is not followed; to reach %s at %s, set AWS_ENDPOINT_URL to that server's URL", root, endpoint)
}

// Location is Locate's result as one location.
func (c *Config) Location(written string) (string, error) {
	base, rest, err := c.Locate(written)
	return Join(base, rest), err
}

// Join puts together what Locate gives.
func Join(base, rest string) string {
	if base == "" {
		return rest
	}
	root, inner := Split(base)
	return root + path.Join(inner, rest)
}

// Split cuts text into scheme://authority, which is empty for the local disk, and a path.
func Split(text string) (root, inner string) {
	parts := uri.FindStringSubmatch(text)
	if parts == nil {
		return "", text
	}
	scheme, inner := strings.ToLower(parts[1]), parts[3]+parts[4]
	switch scheme {
	case "file":
		return "", inner
	case "s3a", "s3n":
		scheme = "s3"
	}
	return scheme + "://" + parts[2], inner
}

// URI writes a location as Hadoop shows it.
func URI(location string) string {
	if path.IsAbs(location) {
		return "file:" + location
	}
	return location
}
