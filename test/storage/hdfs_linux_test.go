//go:build storage

package storage

import (
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"sluice/internal/protocol"
	"sluice/internal/storage"
	"sluice/internal/storage/storagetest"
	"sluice/internal/storage/stores"
)

// linesInBlock is how many lines of numbered fit in one block of the test's HDFS.
const linesInBlock = 1 << 20 / 64

// putReplicated copies a file to HDFS with a replication of the client's choosing.
func (s *site) putReplicated(name string, replication int) {
	conf, err := os.ReadFile(os.Getenv("HADOOP_CONF_DIR") + "/hdfs-site.xml")
	if err != nil {
		s.Fatal(err)
	}
	s.Write("conf/hdfs-site.xml", string(conf))
	s.Write("conf/core-site.xml", fmt.Sprintf("<configuration><property><name>dfs.replication</name><value>%d</value></property></configuration>", replication))
	s.Env = append(s.Env, "HADOOP_CONF_DIR="+s.Path("conf"))
	s.Must("fs", "put", name, s.place.At(name))
}

func TestMapsRunBesideTheirBlocks(t *testing.T) {
	const maps = 60
	s := newSite(t, storagetest.HDFS)
	s.Write("in", numbered(maps*linesInBlock))
	s.putReplicated("in", 1)
	s.Coordinator("main").Start()
	racks := map[string]string{"dn1": "/rack1", "dn2": "/rack1", "dn3": "/rack2"}
	for name, rack := range racks {
		executor := s.Executor(name, "--slots", "1", "--rack", rack)
		executor.Env = []string{"BESIDE=" + name}
		executor.Start()
	}
	for name := range racks {
		s.AwaitNode(name, protocol.Live)
	}
	s.job("input = \"@/in\"\noutput = \"@/out\"\nstop_early = true\npass_env = \"BESIDE\"\nmapper = 'echo $BESIDE $(head -c 8)'")
	counters := s.run().Counters

	// The counter is checked against where each mapper says that it ran.
	info, err := s.place.Store.Stat(t.Context(), s.place.At("in"))
	blocks, blocksErr := s.place.Store.(storage.BlockLocator).Blocks(t.Context(), info.File)
	if err != nil || blocksErr != nil {
		t.Fatal(err, blocksErr)
	}
	text, parts := s.parts("out")
	var local int64
	for line := range strings.Lines(text) {
		node, first, _ := strings.Cut(strings.TrimSpace(line), " ")
		if number, _ := strconv.Atoi(first); number%linesInBlock != 0 {
			t.Errorf("a split starts within a block: %s", line)
		} else if slices.Equal(blocks[number/linesInBlock].Hosts, []string{node}) {
			local++
		}
	}
	t.Logf("%d of %d maps were local, and %d in the rack", local, parts, counters["map.rack_local"])
	if parts != maps || local*100 < 95*maps || counters["map.local"] != local {
		t.Errorf("counted %d local maps", counters["map.local"])
	}
}

func TestADataNodeThatDiesMidJobChangesNothing(t *testing.T) {
	s, text := newSite(t, storagetest.HDFS), numbered(8*linesInBlock)
	s.place.Put(t, "in", text)
	s.job(fmt.Sprintf("input = \"@/in\"\noutput = \"@/out\"\nreducers = 1\nmapper = '%s cat'", s.gate()))
	run := s.Client("run", "job.toml", "--slots", "2").Start()
	s.awaitFile("waiting")
	storagetest.ControlHDFS(t, "stop/dn3") // It is alone in its rack, so it has a copy of every block.
	defer storagetest.ControlHDFS(t, "start/dn3")
	if s.Write("go", ""); run.Wait() != 0 {
		t.Fatal(run.Stderr())
	}
	s.wantOutput("out", text)
}

func TestAFileThatIsOpenForWritingGivesItsWholeFlushedLines(t *testing.T) {
	s, text := newSite(t, storagetest.HDFS), numbered(linesInBlock+1000)
	log := s.place.At("in/log")
	storagetest.FlushHDFS(t, log, text[:64])
	storagetest.FlushHDFS(t, log, text[64:]+"25")
	s.job("input = \"@/in\"\noutput = \"@/out\"\nif_exists = \"replace\"\nmapper = 'cat'")
	s.run()
	s.wantOutput("out", text)
	s.want(s.Must("fs", "cat", log), text+"25")

	storagetest.FlushHDFS(t, log, "000")
	storagetest.CloseHDFS(t, log)
	s.run()
	s.wantOutput("out", text+"25000\n")
}

// The daemons' own configuration has no umask, so it must travel with the job.
func TestStreamingAppliesItsUmaskOnACluster(t *testing.T) {
	s := newSite(t, storagetest.HDFS)
	s.place.Put(t, "in", "line\n")
	s.Coordinator("main").Start()
	s.Executor("a", "--slots", "1").Start()
	s.AwaitNode("a", protocol.Live)
	const umask = "fs.permissions.umask-mode=u=rwx,g=rx,o="
	s.Must("fs", "-D", umask, "-touchz", s.place.At("touched"))
	want := map[string]fs.FileMode{s.place.At("touched"): 0o640}
	for _, output := range []string{s.place.At("out"), s.Path("out")} {
		s.Must("streaming", "-D", umask, "-input", s.place.At("in"), "-output", strings.Replace(output, s.Path(""), "file://"+s.Path(""), 1), "-mapper", "cat")
		want[output], want[output+"/part-00000"], want[output+"/_SUCCESS"] = 0o750, 0o640, 0o640
	}
	for location, mode := range want {
		files, err := stores.For(location)
		if err != nil {
			t.Fatal(err)
		}
		if info, err := files.Stat(t.Context(), location); err != nil || info.Mode.Perm() != mode {
			t.Errorf("%s has mode %o, want %o: %v", location, info.Mode.Perm(), mode, err)
		}
	}
}
