-- Two processes whose correlation ids clash, with rows out of time order and only some of the real columns.
CREATE TABLE StringIds(id INTEGER PRIMARY KEY, value TEXT);
INSERT INTO StringIds VALUES(1, 'gemm'), (2, 'cudaLaunchKernel_v7000'), (3, 'forward'), (4, 'python');
CREATE TABLE TARGET_INFO_SESSION_START_TIME(utcEpochNs INTEGER);
INSERT INTO TARGET_INFO_SESSION_START_TIME VALUES(1700000000000000001);
CREATE TABLE META_DATA_CAPTURE(name TEXT, value TEXT);
INSERT INTO META_DATA_CAPTURE VALUES('PROCESS_0:ENVIRONMENT_VARIABLE', 'HF_TOKEN=hunter2');
CREATE TABLE ThreadNames(nameId INTEGER, priority INTEGER, globalTid INTEGER);
INSERT INTO ThreadNames VALUES(4, 0, (50 << 24) + 50);
CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL(start, end, deviceId, streamId, correlationId, globalPid, shortName, gridX);
INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL VALUES
  (500, 600, 0, 7, 2, 50 << 24, 1, 8), (200, 300, 0, 7, 1, 50 << 24, 1, 4), (250, 450, 1, 7, 1, 40 << 24, 1, 2);
CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME(start, end, globalTid, correlationId, nameId);
INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME VALUES(110, 120, (50 << 24) + 50, 1, 2), (130, 140, (40 << 24) + 40, 1, 2);
CREATE TABLE NVTX_EVENTS(start, end, eventType, text, textId, globalTid);
INSERT INTO NVTX_EVENTS VALUES
  (100, 150, 59, NULL, 3, (50 << 24) + 50), (160, NULL, 34, 'mark', NULL, (50 << 24) + 50),
  (170, NULL, 59, 'open', NULL, (50 << 24) + 50), (0, NULL, 75, 'NCCL', NULL, (50 << 24) + 50);
