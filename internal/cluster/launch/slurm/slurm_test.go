package slurm

import (
	"slices"
	"strings"
	"testing"
)

func expandKnown(list string) ([]string, error) {
	return strings.Split(strings.NewReplacer("n[1-2]", "n1,n2", "n[1-3]", "n1,n2,n3").Replace(list), ","), nil
}

func TestReadsAnAllocation(t *testing.T) {
	const running = "\n   JobState=RUNNING Reason=None\n"
	for name, test := range map[string]struct {
		env, details string
		want         []Node
		failure      string
	}{
		"uneven nodes": {
			env: "NODELIST=n[1-3] CPUS_PER_NODE=4(x2),2",
			details: "JobId=7 JobName=x" + running +
				"     Nodes=n[1-2] CPU_IDs=0-7 Mem=400 GRES=gpu:a100:2(IDX:0,2),gpu:1g.5gb:1(IDX:3),gpumem:8(CNT:8)\n     Nodes=n3 CPU_IDs=0-3 Mem=0 GRES=(null)\n",
			want: []Node{{"n1", 4, 3, 400 << 20, "", true}, {"n2", 4, 3, 400 << 20, "", true}, {"n3", 2, 0, 0, "", true}},
		},
		"a node has failed": {
			env:     "NODELIST=n[1-3] CPUS_PER_NODE=4,3,1",
			details: "JobId=7 JobName=x" + running + "     Nodes=n3 CPU_IDs=0 Mem=1 GRES=\n",
			want:    []Node{{"n3", 1, 0, 1 << 20, "", false}},
		},
		"the task that has its array's ID": {
			env: "NODELIST=n2 CPUS_PER_NODE=1",
			details: "JobId=70 ArrayJobId=7 ArrayTaskId=1\n   JobState=COMPLETED\n     Nodes=n1 CPU_IDs=0 Mem=1 GRES=\n\n" +
				"JobId=7 ArrayJobId=7 ArrayTaskId=2" + running + "     Nodes=n2 CPU_IDs=0 Mem=2 GRES=\n\n",
			want: []Node{{"n2", 1, 0, 2 << 20, "", false}},
		},
		"a heterogeneous job": {
			env: "NODELIST_HET_GROUP_0=n1 CPUS_PER_NODE_HET_GROUP_0=1 NODELIST_HET_GROUP_1=n3 CPUS_PER_NODE_HET_GROUP_1=2",
			details: "JobId=7 HetJobId=7 HetJobOffset=0" + running + "     Nodes=n1 CPU_IDs=0 Mem=1 GRES=gpu:1(IDX:0)\n\n" +
				"JobId=8 HetJobId=7 HetJobOffset=1" + running + "     Nodes=n3 CPU_IDs=0-1 Mem=2 GRES=\n\n",
			want: []Node{{"n1", 1, 1, 1 << 20, "0", true}, {"n3", 2, 0, 2 << 20, "1", false}},
		},
		"an ended job":    {details: "JobId=7 JobName=x\n   JobState=TIMEOUT Reason=TimeLimit\n", failure: "its state is TIMEOUT"},
		"a damaged count": {env: "NODELIST=n1 CPUS_PER_NODE=4x2", details: "JobId=7 JobName=x" + running, failure: `is "4x2"`},
		"too few counts": {
			env: "NODELIST=n[1-2] CPUS_PER_NODE=4", details: "JobId=7 JobName=x" + running + "     Nodes=n[1-2] CPU_IDs=0 Mem=1 GRES=\n", failure: "its node n2",
		},
	} {
		t.Run(name, func(t *testing.T) {
			for entry := range strings.FieldsSeq(test.env) {
				name, value, _ := strings.Cut(entry, "=")
				t.Setenv("SLURM_JOB_"+name, value)
			}
			nodes, err := parseAllocation("7", test.details, expandKnown)
			if !slices.Equal(nodes, test.want) || (err == nil) != (test.failure == "") || err != nil && !strings.Contains(err.Error(), test.failure) {
				t.Errorf("got %+v, %v", nodes, err)
			}
		})
	}
}
