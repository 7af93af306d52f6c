<!-- Stock settings, but for polling: the client would otherwise notice a job's end up to 5 s late. -->
<configuration>
  <property><name>mapreduce.client.completion.pollinterval</name><value>10</value></property>
  <property><name>mapreduce.client.progressmonitor.pollinterval</name><value>10</value></property>
</configuration>
