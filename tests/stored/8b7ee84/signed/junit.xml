<?xml version="1.0" encoding="utf-8"?>
<testsuites name="mlconform" tests="2" failures="0" errors="0" skipped="1" time="5.906">
  <testsuite name="mlconform on mlconform-lab" timestamp="2027-01-01T20:37:30+00:00" tests="2" failures="0" errors="0" skipped="1" time="5.906">
    <properties>
      <property name="target" value="mlconform-lab" />
      <property name="lab" value="no" />
      <property name="run" value="29t334lf0" />
      <property name="mlconform" value="0.1.0" />
      <property name="requirement.secure_accelerator_access" value="not shown (C1)" />
      <property name="server.cluster" value="https://127.0.0.1:37619" />
      <property name="server.context" value="mlconform-lab" />
      <property name="server.route" value="direct, no proxy" />
      <property name="server.accelerators held" value="at most 1 by a case, 4 by the run" />
      <property name="version.kubernetes" value="1.34.3" />
      <property name="version.kserve" value="stand-in" />
      <property name="version.kueue" value="0.17.8" />
      <property name="version.trainer" value="2.2.0" />
      <property name="version.jobset" value="0.12.0" />
    </properties>
    <testcase name="C1 A pod computes on the accelerator that it asks for" classname="mlconform.jobs" time="0.004">
      <skipped message="No device plugin reports nvidia.com/gpu: on node-1 it was written by python-httpx, not the kubelet. Run this on a cluster with real accelerators. If these are, set cluster.accelerator.counted_only: false." type="absent">No device plugin reports nvidia.com/gpu: on node-1 it was written by python-httpx, not the kubelet. Run this on a cluster with real accelerators. If these are, set cluster.accelerator.counted_only: false.</skipped>
      <system-out />
    </testcase>
    <testcase name="C5 What is previewed is what is submitted and stored" classname="mlconform.jobs" time="0.267">
      <system-out>ok     A preview creates nothing (0.23 s)
ok     The server stores what its dry run showed (0.02 s)
ok     The stored object keeps every previewed field (0.00 s)
[[ATTACHMENT|evidence/C5/observed.txt]]
[[ATTACHMENT|evidence/C5/objects.txt]]</system-out>
    </testcase>
    <system-out>1 passed, 1 skipped: not everything was tested
The dead run hmn96575x may have left 17 things. See `mlconform sweep`.</system-out>
  </testsuite>
</testsuites>
