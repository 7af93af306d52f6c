package storage

import (
	"fmt"
	"slices"
	"testing"

	"sluice/internal/protocol"
	"sluice/internal/storage/storagetest"
	"sluice/test/testbed"
)

// startApart starts an executor with a private folder mounted at "disk", as if on a machine of its own.
func (s *site) startApart(name string) *testbed.Process {
	executor := s.Executor(name, "--slots", "1", "--share", s.Path("disk"))
	executor.Argv = slices.Concat([]string{
		"unshare", "--map-root-user", "--mount", "sh", "-c", `mount --bind "$0" disk && exec "$@"`, s.place.At(name),
	}, executor.Argv)
	return executor.Start()
}

func TestThreeExecutorsThatShareNoStorage(t *testing.T) {
	t.Parallel()
	s := newSite(t, storagetest.Local)
	s.Write("disk/only-here", "line\n")
	s.Coordinator("main").Start()
	executors := map[string]*testbed.Process{}
	for _, name := range []string{"a", "b", "c"} {
		s.place.Put(t, name+"/log/app.gz", gzipped("all\n"+name+"\n"))
		executors[name] = s.startApart(name)
	}
	for name := range executors {
		s.AwaitNode(name, protocol.Live)
	}
	disk := s.Path("disk")
	report := fmt.Sprintf("input = \"node://*%s/log/*.gz\"\nreducer = \"builtin:count\"\n", disk)
	s.job(report + fmt.Sprintf(`output = "node://b%s/report"`, disk))
	counters := s.run().Counters
	s.want(fmt.Sprint(counters["map.local"], " of ", counters["map.tasks"]), "3 of 3")
	s.wantOutput("b/report", "a\t1\nall\t3\nb\t1\nc\t1\n")

	s.job(fmt.Sprintf("input = \"disk/only-here\"\noutput = \"node://b%s/other\"", disk))
	s.fails(2, "only-here", "every executor", "s3://, hdfs:// or node://")
	s.job(report + `output = "disk/other"`)
	s.fails(1, "cannot see", "every executor", "s3://, hdfs:// or node://")
	s.job(fmt.Sprintf("input = \"node://a%s/../job.toml\"\noutput = \"node://b%[1]s/other\"", disk))
	s.fails(2, "outside what that executor shares")

	executors["c"].Kill()
	s.job(report + fmt.Sprintf(`output = "node://b%s/partial"`, disk))
	s.fails(1, "node c is down")
	if left := s.place.Contents(t, "b/partial"); len(left) > 0 {
		t.Errorf("published %q", left)
	}
}

func TestNodesWithoutACluster(t *testing.T) {
	s := newSite(t, storagetest.Local)
	s.job("input = \"node://*/var/log/*.gz\"\noutput = \"out\"")
	s.fails(2, "no cluster is named", "--cluster")
}
