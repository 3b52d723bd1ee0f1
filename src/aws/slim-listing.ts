import { text } from 'node:stream/consumers';
import { DescribeInstancesCommand, type DescribeInstancesCommandInput } from '@aws-sdk/client-ec2';

const USED = [
  'DescribeInstancesResponse|requestId|nextToken|reservationSet|instancesSet|item',
  'instanceId|launchTime|instanceState|name|tagSet|key|value',
].join('|');

/** Only an element with no namesake inside it matches, so what is left is always balanced. Text cannot hold a `<`. */
const UNUSED_ELEMENT = new RegExp(`<(?!(?:${USED})>)(\\w+)>[^<]*(?:<(?!/?\\1>)[^<]*)*</\\1>`, 'g');

export const withoutUnusedElements = (xml: string): string => xml.replace(UNUSED_ELEMENT, '');

/**
 * A DescribeInstances whose instances have only their id, state, launch time and tags. EC2 cannot be asked for less,
 * and parsing the rest would take most of a large sweep's CPU time.
 */
export function slimListing(input: DescribeInstancesCommandInput): DescribeInstancesCommand {
  const command = new DescribeInstancesCommand(input);
  command.middlewareStack.add(
    (next) => async (args) => {
      const result = await next(args);
      const response = result.response as { statusCode: number; body?: unknown };
      if (response.statusCode === 200 && Symbol.asyncIterator in Object(response.body)) {
        response.body = Buffer.from(withoutUnusedElements(await text(response.body as AsyncIterable<Uint8Array>)));
      }
      return result;
    },
    // Between the HTTP handler and the SDK's parser.
    { step: 'deserialize', priority: 'low' },
  );
  return command;
}
