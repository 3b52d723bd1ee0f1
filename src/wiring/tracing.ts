// Bundled apart from the handlers and loaded only when tracing is on, because the X-Ray SDK is large.
import { Tracer } from '@aws-lambda-powertools/tracer';
import type { Clients } from './connect.js';

export interface Tracing {
  traceId: () => string | undefined;
  trace<T>(name: string, work: () => Promise<T>): Promise<T>;
}

export function startTracing(serviceName: string, { ec2, ssm, sqs, dynamodb }: Clients): Tracing {
  const tracer = new Tracer({ serviceName });
  for (const client of [ec2, ssm, sqs, dynamodb]) if (client) tracer.captureAWSv3Client(client);
  return {
    traceId: () => tracer.getRootXrayTraceId(),
    async trace(name, work) {
      const parent = tracer.getSegment();
      const segment = parent?.addNewSubsegment(`## ${name}`);
      if (segment) tracer.setSegment(segment);
      tracer.annotateColdStart();
      tracer.addServiceNameAnnotation();
      try {
        return await work();
      } catch (error) {
        tracer.addErrorAsMetadata(error as Error);
        throw error;
      } finally {
        segment?.close();
        if (parent) tracer.setSegment(parent);
      }
    },
  };
}
