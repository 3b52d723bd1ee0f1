import { text } from 'node:stream/consumers';
import { DescribeInstancesCommand, type DescribeInstancesCommandInput } from '@aws-sdk/client-ec2';

const USED_ELEMENTS = [
  'DescribeInstancesResponse|requestId|nextToken|reservationSet|instancesSet|item',
  'instanceId|launchTime|instanceState|name|tagSet|key|value',
  'instanceType|instanceLifecycle|placement|availabilityZone|stateReason|code|reason',
].join('|');

/**
 * An element matches only if it contains no element of the same name, so the XML that is left is always balanced.
 * A `<` always starts a tag, because XML escapes it in text.
 */
const UNUSED_ELEMENT = new RegExp(`<(?!(?:${USED_ELEMENTS})>)(\\w+)>[^<]*(?:<(?!/?\\1>)[^<]*)*</\\1>`, 'g');

export const withoutUnusedElements = (xml: string): string => xml.replace(UNUSED_ELEMENT, '');

/**
 * A DescribeInstances whose instances have only their id, state, launch time, type, market, zone and tags. EC2 cannot be asked for less,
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
    // This places the middleware between the HTTP handler and the SDK's parser.
    { step: 'deserialize', priority: 'low' },
  );
  return command;
}
