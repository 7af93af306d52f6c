// Command s3read compares a map-only "wc -l" over one S3 object with a plain parallel download of
// it. Run it under test/with-storage, as make bench-s3 does.
package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"golang.org/x/sync/errgroup"

	"sluice/internal/storage/stores"
)

const (
	lineBytes  = 100
	rangeBytes = 64 << 20
	key        = "bench/lines"
)

type bench struct {
	sluice, bucket string
	lines          int64
	streams, runs  int
}

func main() {
	b := bench{bucket: strings.TrimPrefix(os.Getenv("TESTBED_S3"), "s3://")}
	megabytes := flag.Int64("mb", 1000, "size of the object")
	flag.StringVar(&b.sluice, "sluice", "bin/sluice", "the binary")
	flag.IntVar(&b.streams, "streams", runtime.NumCPU(), "parallel downloads, and slots")
	flag.IntVar(&b.runs, "runs", 5, "runs of each, of which the median counts")
	flag.Parse()
	b.lines = *megabytes * 1e6 / lineBytes
	if err := b.run(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, "s3read:", err)
		os.Exit(1)
	}
}

func (b bench) location() string { return "s3://" + b.bucket + "/" + key }

func (b bench) run(ctx context.Context) error {
	if b.bucket == "" || b.runs < 1 || b.streams < 1 {
		return errors.New("run this under test/with-storage, with at least one run and one stream")
	}
	if err := b.upload(ctx); err != nil {
		return err
	}
	var downloads, jobs []float64
	var peak int64
	for range b.runs {
		start := time.Now()
		if err := b.download(ctx); err != nil {
			return err
		}
		middle := time.Now()
		memory, err := b.countLines(ctx)
		if err != nil {
			return err
		}
		downloads, jobs, peak = append(downloads, middle.Sub(start).Seconds()), append(jobs, time.Since(middle).Seconds()), max(peak, memory)
	}
	megabytes := float64(b.lines*lineBytes) / 1e6
	rate := func(seconds []float64) float64 { return megabytes / slices.Sorted(slices.Values(seconds))[b.runs/2] }
	fmt.Printf("%.0f MB, %d streams, median of %d\n", megabytes, b.streams, b.runs)
	fmt.Printf("plain download  %6.0f MB/s\n", rate(downloads))
	fmt.Printf("sluice wc -l    %6.0f MB/s  %.0f%% of it, peak memory %d MiB\n", rate(jobs), 100*rate(jobs)/rate(downloads), peak>>20)
	return nil
}

func (b bench) upload(ctx context.Context) error {
	files, err := stores.For(b.location())
	if err != nil {
		return err
	}
	if err := files.RemoveAll(ctx, b.location()); err != nil {
		return err
	}
	w, err := files.Create(ctx, b.location())
	if err != nil {
		return err
	}
	// Random text, which the server does not store compressed.
	random, line := rand.NewChaCha8([32]byte{}), make([]byte, lineBytes)
	for range b.lines {
		_, _ = random.Read(line) // It cannot fail.
		for i := range line {
			line[i] |= 0x20
		}
		line[lineBytes-1] = '\n'
		if _, err := w.Write(line); err != nil {
			return err
		}
	}
	return w.Close()
}

// download uses the SDK alone, and throws the bytes away.
func (b bench) download(ctx context.Context) error {
	settings, err := config.LoadDefaultConfig(ctx)
	if err != nil {
		return err
	}
	client := s3.NewFromConfig(settings, func(o *s3.Options) {
		o.UsePathStyle, o.ResponseChecksumValidation = true, aws.ResponseChecksumValidationWhenRequired
	})
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(b.streams)
	for start := int64(0); start < b.lines*lineBytes; start += rangeBytes {
		group.Go(func() error {
			out, err := client.GetObject(ctx, &s3.GetObjectInput{Bucket: &b.bucket, Key: new(key), Range: new(fmt.Sprintf("bytes=%d-%d", start, start+rangeBytes-1))})
			if err != nil {
				return err
			}
			_, err = io.CopyBuffer(struct{ io.Writer }{io.Discard}, out.Body, make([]byte, 256<<10))
			return errors.Join(err, out.Body.Close())
		})
	}
	return group.Wait()
}

// countLines runs the job, checks its answer, and gives its largest process's peak memory.
func (b bench) countLines(ctx context.Context) (int64, error) {
	dir, err := os.MkdirTemp("", "s3read-")
	if err != nil {
		return 0, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	job := filepath.Join(dir, "job.toml")
	if err := os.WriteFile(job, fmt.Appendf(nil, "input = %q\nmapper = \"wc -l\"\n", b.location()), 0o600); err != nil {
		return 0, err
	}
	cmd := exec.CommandContext(ctx, b.sluice, "run", job, "--quiet", "--output", "-", "--slots", strconv.Itoa(b.streams))
	cmd.Env, cmd.Stderr = append(os.Environ(), "SLUICE_CLUSTER=", "XDG_STATE_HOME="+dir), os.Stderr
	counts, err := cmd.Output()
	if err != nil {
		return 0, err
	}
	var total int64
	for _, count := range bytes.Fields(counts) {
		n, _ := strconv.ParseInt(string(count), 10, 64) // A malformed count makes the total wrong, which the caller detects.
		total += n
	}
	if total != b.lines {
		return 0, fmt.Errorf("the job counted %d lines of %d", total, b.lines)
	}
	usage, _ := cmd.ProcessState.SysUsage().(*syscall.Rusage)
	return usage.Maxrss << 10, nil // Linux counts KiB.
}
