import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.net.URLDecoder;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.lib.aggregate.ValueAggregatorBaseDescriptor;
import org.apache.hadoop.streaming.StreamJob;
import org.apache.hadoop.util.ToolRunner;

/**
 * Runs many Streaming jobs in one JVM, which is some twenty times faster than a JVM for each.
 * A line of stdin holds a job's URL-encoded arguments, between spaces. The answer on stdout is the
 * job's log and then a line "exit STATUS".
 */
public class Session {
  public static void main(String[] unused) throws Exception {
    PrintStream out = System.out;
    System.setErr(out);
    BufferedReader in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line; (line = in.readLine()) != null; ) {
      String[] args =
          Arrays.stream(line.split(" ", -1))
              .map(word -> URLDecoder.decode(word, StandardCharsets.UTF_8))
              .toArray(String[]::new);
      out.println("\nexit " + run(args));
      out.flush();
    }
    System.exit(0);
  }

  private static int run(String[] args) {
    try {
      // Hadoop keeps a job's limit on unique values in a static field, where the next job would find it.
      new ValueAggregatorBaseDescriptor().configure(new JobConf(false));
      return ToolRunner.run(new StreamJob(), args);
    } catch (Exception failure) {
      failure.printStackTrace();
      return 1;
    }
  }
}
