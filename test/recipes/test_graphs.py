"""The graph recipes, against networkx, and Pregel's model itself."""

from __future__ import annotations

import json
import random
from pathlib import Path

import networkx
from harness import RecipeTest, read_table, spread

Edge = tuple[str, str, float]
ODD_NAMES = [
    "7",
    "07",
    "a b",
    "a,b",
    'say "x"',
    "tab\there",
    "two\nlines",
    "back\\slash",
    "größe",
    "東京",
    "#1",
    "awake",
]


def random_edges(seed: int, vertices: int, count: int) -> list[Edge]:
    """Edges with repeats, self-loops, weights of zero, odd names, and vertices that are only targets."""
    rng = random.Random(seed)
    names = ODD_NAMES + [f"v{number}" for number in range(vertices)]
    edges = [(rng.choice(names[:-10]), rng.choice(names), rng.randrange(20) / 4) for _ in range(count)]
    return edges + [(a, b, weight + 1) for a, b, weight in edges[:20]] + [(name, name, 1.0) for name in names[:14:2]]


def counters(output: Path) -> dict[str, int]:
    return dict(json.loads((output / "_SUCCESS").read_text())["counters"])


class GraphTest(RecipeTest):
    def table(self, edges: list[Edge]) -> Path:
        return self.write_table("edges.csv", ["from page", "to.page", "w"], edges)

    def assert_ranks(self, output: Path, graph: networkx.Graph[str], damping: float) -> None:
        wanted = networkx.pagerank(graph, alpha=damping, tol=1e-12, max_iter=1000)
        ranks = {row["vertex"]: float(row["rank"]) for row in read_table(output)}
        self.assertEqual(set(ranks), set(wanted))
        self.assertLess(sum(abs(ranks[name] - wanted[name]) for name in wanted), 1e-5)
        self.assertEqual(list(ranks.values()), sorted(ranks.values(), reverse=True))

    def test_pagerank_counts_a_repeated_edge_once(self) -> None:
        edges = random_edges(1, 80, 300)
        output = self.run_recipe("pagerank", self.table(edges), columns="from page,to.page")
        self.assert_ranks(output, networkx.DiGraph([(a, b) for a, b, _ in edges]), 0.85)

    def test_pagerank_adds_weights_and_is_the_same_in_any_tasks(self) -> None:
        edges = random_edges(2, 60, 150)
        graph: networkx.MultiDiGraph[str] = networkx.MultiDiGraph()
        graph.add_weighted_edges_from(edges)
        alone = self.run_recipe("pagerank", self.table(edges), columns="from page,to.page,w", damping=0.3)
        self.assert_ranks(alone, graph, 0.3)
        spread(self.init("pagerank"), 3000)
        together = self.run_recipe("pagerank", self.table(edges), columns="from page,to.page,w", damping=0.3)
        self.assertEqual(read_table(alone), read_table(together))

    def test_undirected_pagerank_of_a_list_with_no_header(self) -> None:
        graph = networkx.relabel_nodes(networkx.karate_club_graph(), str)
        lines = "".join(f"{a} {b}  {weight}\r\n" for a, b, weight in graph.edges(data="weight"))
        (self.folder / "club.txt").write_text(f"# A club\n% 34 34\n\n{lines}")
        self.assert_ranks(
            self.run_recipe("pagerank", Path("club.txt"), columns="", directed="false", damping=0.5), graph, 0.5
        )

    def test_components(self) -> None:
        edges = random_edges(3, 300, 170)
        graph = networkx.Graph([(a, b) for a, b, _ in edges])
        graph.add_nodes_from(["alone", "also alone"])
        table = self.table([*edges, ("alone", "", 1), ("", "also alone", 1)])
        found: dict[str, set[str]] = {}
        for row in read_table(self.run_recipe("components", table, columns="from page,to.page")):
            found.setdefault(row["component"], set()).add(row["vertex"])
        self.assertCountEqual(found.values(), networkx.connected_components(graph))
        self.assertTrue(all(label in members for label, members in found.items()))

    def test_components_of_a_long_chain_take_few_rounds(self) -> None:
        names = [f"{number:04}" for number in random.Random(4).sample(range(2000), 2000)]
        table = self.write_table("chain.csv", ["source", "target"], zip(names, names[1:]))
        rows = read_table(self.run_recipe("components", table, max_rounds=60))
        self.assertEqual(
            [(row["vertex"], row["component"]) for row in rows], [(name, "0000") for name in sorted(names)]
        )

    def test_shortest_paths(self) -> None:
        edges = random_edges(5, 100, 260)
        origins = ["tab\there", "a,b"]
        for directed, graph in ((True, networkx.MultiDiGraph()), (False, networkx.MultiGraph())):
            graph.add_weighted_edges_from(edges)
            settings = {"columns": "from page,to.page,w", "origin": 'tab\there,"a,b"', "directed": directed}
            rows = read_table(self.run_recipe("shortest-paths", self.table(edges), **settings))
            distances = {row["vertex"]: float(row["distance"]) for row in rows}
            self.assertEqual(distances, networkx.multi_source_dijkstra_path_length(graph, origins))
            for vertex, previous in ((row["vertex"], row["previous"]) for row in rows if row["vertex"] not in origins):
                length = min(edge["weight"] for edge in graph[previous][vertex].values())
                self.assertEqual(distances[previous] + length, distances[vertex])

    def test_the_edges_are_sorted_once(self) -> None:
        """All of the graph's edges are out of the origin's reach, so that no message hides them in the counters."""
        clique = [(f"c{a}", f"c{b}", 1.0) for a in range(60) for b in range(60)]
        chain = [(f"p{number}", f"p{number + 1}", 1.0) for number in range(6)]
        settings = {"columns": "from page,to.page", "origin": "p0"}
        counted = counters(self.run_recipe("shortest-paths", self.table(clique + chain), **settings))
        rounds, vertices = 7, 67
        self.assertEqual(counted["map.reused"], rounds - 1)
        # The first step sorts each edge and its target. After that the 3,600 edges are 67 lines, which are mapped once.
        self.assertLess(counted["map.output_lines"], 2 * len(clique + chain) + (rounds + 4) * vertices)

    def test_a_hub_gets_all_its_edges_and_messages(self) -> None:
        """The hub has more messages than a task holds, and the program reads them twice."""
        job = self.init("components")
        (job.parent / "components.py").write_text(
            "import pregel\n"
            "def compute(vertex, messages):\n"
            "    if vertex.superstep == 0:\n"
            "        for target, _ in vertex.edges():\n"
            "            vertex.send(target, len(vertex.id))\n"
            "        vertex.aggregate('longest', len(vertex.id))\n"
            "    longest = vertex.aggregated('longest')\n"
            "    vertex.value = [len(messages), sum(messages), max(messages, default=0), longest]\n"
            "    vertex.vote_to_halt()\n"
            "pregel.run(compute, initial=None, aggregators={'longest': max}, directed=False)\n"
        )
        leaves = [str(number) for number in range(25_000)]
        table = self.write_table("star.csv", ["source", "target"], (("hub", leaf) for leaf in leaves))
        values = {
            row["vertex"]: json.loads(row["component"]) for row in read_table(self.run_recipe("components", table))
        }
        self.assertEqual(values.pop("hub"), [len(leaves), len("".join(leaves)), 5, 5])
        self.assertEqual(values, {leaf: [1, 3, 3, 5] for leaf in leaves})

    def test_spaces_around_a_name_do_not_make_another_vertex(self) -> None:
        table = self.write_table("t.csv", ["source", "target"], [("a", "b "), ("b", "c"), ("c\u00a0", "d")])
        rows = read_table(self.run_recipe("components", table))
        self.assertEqual([(row["vertex"], row["component"]) for row in rows], [(name, "a") for name in "abcd"])

    def test_a_program_needs_only_compute_and_may_print(self) -> None:
        (self.init("components").parent / "components.py").write_text(
            "import pregel\n"
            "def compute(vertex, messages):\n"
            "    print(vertex.id, 'message', 1, sep='\\t')\n"
            "    vertex.value = [vertex.value, len(list(vertex.edges()))]\n"
            "    vertex.vote_to_halt()\n"
            "pregel.run(compute)\n"
        )
        table = self.write_table("t.csv", ["source", "target"], [("a", "b")])
        values = {row["vertex"]: row["component"] for row in read_table(self.run_recipe("components", table))}
        self.assertEqual(values, {"a": "[None, 1]", "b": "[None, 0]"})

    def test_mistakes_are_named_and_nothing_is_published(self) -> None:
        for name in ("pagerank", "components", "shortest-paths"):
            self.try_once(name)
        self.assertIn("max of 2 rounds", self.refuse("pagerank", None, max_rounds=2))
        self.assertIn(
            'damping must be a number of at least 0 and below 1, not "1"', self.refuse("pagerank", None, damping=1)
        )
        self.assertIn('no column "targt"', self.refuse("components", None, columns="source,targt"))
        self.assertIn('origin is "Basin"', self.refuse("shortest-paths", None, origin="Basin"))
        table = self.write_table("bad.csv", ["from", "to", "km"], [("basin", "b", 1), ("b", "c", "far")])
        self.assertIn('column "km" has "far"', self.refuse("shortest-paths", table))
        (self.folder / "edges.jsonl").write_text('{"source": "a", "to": "b"}\n')
        self.assertIn("check the names in columns: source,target", self.refuse("components", Path("edges.jsonl")))
        self.assertIn("has no rows", self.refuse("components", self.write_table("none.csv", ["source", "target"], [])))
        table = self.write_table("pandas.csv", ["source", "target"], [(1, 2.0), (2, None)])
        self.assertIn("spells whole numbers in two ways", self.refuse("components", table))
