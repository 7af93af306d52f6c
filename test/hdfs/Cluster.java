import java.io.File;
import java.io.OutputStream;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;

import com.sun.net.httpserver.HttpServer;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.hdfs.MiniDFSCluster;
import org.apache.hadoop.hdfs.MiniDFSNNTopology;

/**
 * A real HDFS on loopback: the name service "testbed" with two NameNodes, and three DataNodes in
 * two racks. It writes its client configuration to conf/ in the folder that it is given, and then
 * its control address to the file "control". That takes /stop/NAME, /start/NAME and /failover.
 * As Hadoop's own client, it also takes /flush/PATH, which adds the request's body to a file and
 * leaves that open, as a log collector does, and /close/PATH.
 */
public class Cluster {
    private static final String SERVICE = "testbed";

    private final MiniDFSCluster cluster;
    private final Map<String, MiniDFSCluster.DataNodeProperties> stopped = new HashMap<>();
    private final Map<String, FSDataOutputStream> writing = new HashMap<>();
    // Clients try the first NameNode first, so they start by failing over.
    private int active = 1;

    private Cluster(File data) throws Exception {
        Configuration conf = new HdfsConfiguration();
        conf.setLong("dfs.blocksize", 1 << 20);
        conf.setInt("dfs.replication", 2);
        conf.setInt("dfs.heartbeat.interval", 1);
        conf.setInt("dfs.ls.limit", 5); // So that small folders take several requests to list.
        conf.setBoolean("dfs.namenode.redundancy.considerLoad", false);
        MiniDFSNNTopology topology = new MiniDFSNNTopology().addNameservice(new MiniDFSNNTopology.NSConf(SERVICE)
                .addNN(new MiniDFSNNTopology.NNConf("nn0")).addNN(new MiniDFSNNTopology.NNConf("nn1")));
        cluster = new MiniDFSCluster.Builder(conf, data).nnTopology(topology).numDataNodes(3).storagesPerDatanode(1)
                .hosts(new String[] {"dn1", "dn2", "dn3"}).racks(new String[] {"/rack1", "/rack1", "/rack2"}).build();
        cluster.transitionToActive(active);
        cluster.waitActive();
    }

    private void writeConfiguration(Path folder) throws Exception {
        Configuration client = new Configuration(false);
        client.set("fs.defaultFS", "hdfs://" + SERVICE);
        client.set("dfs.nameservices", SERVICE);
        client.set("dfs.ha.namenodes." + SERVICE, "nn0,nn1");
        for (int i = 0; i < 2; i++) {
            client.set("dfs.namenode.rpc-address." + SERVICE + ".nn" + i, "127.0.0.1:" + cluster.getNameNodePort(i));
        }
        try (OutputStream out = Files.newOutputStream(Files.createDirectories(folder).resolve("hdfs-site.xml"))) {
            client.writeXml(out);
        }
    }

    private void obey(String[] words, byte[] body) throws Exception {
        switch (words[1]) {
            case "stop" -> {
                // The NameNodes are not told, so they go on offering it, as after a crash.
                for (int i = 0; i < cluster.getDataNodes().size(); i++) {
                    if (cluster.getDataNodes().get(i).getDatanodeHostname().equals(words[2])) {
                        stopped.put(words[2], cluster.stopDataNode(i));
                        return;
                    }
                }
                throw new IllegalArgumentException("no such DataNode is running");
            }
            case "start" -> {
                cluster.restartDataNode(stopped.remove(words[2]), true);
                cluster.waitActive();
            }
            case "failover" -> {
                cluster.transitionToStandby(active);
                active = 1 - active;
                cluster.transitionToActive(active);
            }
            case "flush" -> {
                if (!writing.containsKey(words[2])) {
                    writing.put(words[2], cluster.getFileSystem(active).create(new org.apache.hadoop.fs.Path("/" + words[2])));
                }
                writing.get(words[2]).write(body);
                writing.get(words[2]).hflush();
            }
            case "close" -> writing.remove(words[2]).close();
            default -> throw new IllegalArgumentException("no such command");
        }
    }

    public static void main(String[] args) throws Exception {
        Path folder = Path.of(args[0]);
        Cluster hdfs = new Cluster(folder.resolve("data").toFile());
        hdfs.writeConfiguration(folder.resolve("conf"));
        HttpServer control = HttpServer.create(new InetSocketAddress("127.0.0.1", 0), 0);
        control.createContext("/", exchange -> {
            int status = 200;
            try {
                hdfs.obey(exchange.getRequestURI().getPath().split("/", 3), exchange.getRequestBody().readAllBytes());
            } catch (Exception e) {
                e.printStackTrace();
                status = 500;
            }
            exchange.sendResponseHeaders(status, -1);
            exchange.close();
        });
        control.start();
        Files.writeString(folder.resolve("control"), "http://127.0.0.1:" + control.getAddress().getPort());
    }
}
